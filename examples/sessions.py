"""Each user's visits, where half an hour without a click ends a visit.

exprser run examples/sessions.py clicks.jsonl --format jsonl

Clicks have a user, a time in seconds and a page.
"""

import exprser
from exprser_runtime import Job

GAP = 30 * 60


@exprser.helper
def sessions(clicks):
    out = []
    for time, page in sorted(clicks):
        if not out or time - out[-1]["end"] > GAP:
            out.append({"start": time, "end": time, "pages": []})
        out[-1]["end"] = time
        out[-1]["pages"].append(page)
    return out


job = (
    Job.jsonl()
    .map(lambda click: (click["user"], (click["time"], click["page"])))
    .group_by_key()
    .flat_map_values(sessions)
)
