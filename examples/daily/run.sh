#!/bin/sh
# From source to two daily runs of one approved payload, under a field policy.
# Run it in an empty folder: sh path/to/examples/daily/run.sh
set -eu
example=$(dirname "$0")
cp "$example/job.py" "$example/policy.toml" "$example/orders.csv" .

# Once: the reviewers make their keys, and the operator makes the secret.
exprser keygen alice
exprser keygen bob
(umask 077 && head -c 32 /dev/urandom > pepper.key)

# The author builds the payload. Each reviewer sees its parameters and fields, and approves it.
exprser build job.py
exprser sign job.xpr --key alice.key --policy policy.toml --expires 90d --note "daily totals"
exprser sign job.xpr --key bob.key --policy policy.toml --expires 90d

# Every day, the operator runs the same payload with that day's date.
for day in 2030-01-01 2030-01-02; do
  exprser run job.xpr orders.csv --policy policy.toml --param "day=$day" --param least=2 -o "$day"
  cat "$day/part-00000.tsv" "$day/_manifest"
done

# A job that gives out card numbers is not signed.
sed 's/int(r\["qty"\])))/r["card"]))/' job.py > leak.py
exprser build leak.py
if exprser sign leak.xpr --key alice.key --policy policy.toml; then exit 1; fi
