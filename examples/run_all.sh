#!/usr/bin/env bash
# Runs the gallery on the data sets of docs/benchmarks.md: run_all.sh DATA FOLDER_FOR_PICTURES
set -euo pipefail
data=$1 pictures=$2
mkdir -p "$pictures"

run() {
  echo "-- $1"
  MPLBACKEND=Agg python "$(dirname "$0")/$1.py" "${@:2}" --picture "$pictures/$1.jpg"
}

run stains "$data/signals/stained_tissue.png" --crop 92 271 514 754 # one of its five slides
run unmixing "$data/signals/samson.npz"
run heartbeats "$data/signals/ecg.npz"
run spoken_digits "$data/signals/spoken_digits.npz"
run edges "$data/edges"
run tracking "$data/tracking"
run concepts sentence-transformers/all-MiniLM-L6-v2
run compressed_sensing "$data/signals/spoken_digits.npz"
run autoregression
