from ..declare import Topic

TOPIC = Topic()
