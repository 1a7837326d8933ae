#!/bin/bash
# Starts a Ray cluster inside one Slurm job and runs a study on it:
#   sbatch deploy/slurm.sh studies/lambda_grid.yaml --profile paper
# Submit it from an environment in which `sweeper` runs. A requeued job goes on where it stopped.
#SBATCH --job-name=sweeper
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --gpus-per-node=1
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
head=${nodes[0]} # where this script runs, too
# Other jobs may share a node, so every port lies in a range that belongs to this job.
port=$((12000 + SLURM_JOB_ID % 100 * 200))
read -r ip _ < <(getent ahostsv4 "$head")
address=$ip:$port
start=(
    ray start --block --num-cpus="$SLURM_CPUS_PER_TASK"
    --object-store-memory=$((SLURM_MEM_PER_NODE * 2 ** 20 / 4))
    --node-manager-port=$((port + 1)) --object-manager-port=$((port + 2))
    --dashboard-agent-listen-port=$((port + 3))
    --min-worker-port=$((port + 10)) --max-worker-port=$((port + 199))
)
one_task=(srun --nodes=1 --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK")

"${one_task[@]}" --nodelist="$head" "${start[@]}" --head --port="$port" --include-dashboard=false &
head_step=$!
for _ in {1..60}; do
    ray status --address="$address" >/dev/null 2>&1 && break
    kill -0 "$head_step" # If the head has failed, so does the job.
    sleep 2
done
for node in "${nodes[@]:1}"; do
    "${one_task[@]}" --nodelist="$node" "${start[@]}" --address="$address" &
done

sweeper run "$@" --address="$address" &
driver=$!
stop_driver() {
    kill -TERM "$driver"
    wait "$driver" || true
}
# USR1 comes two minutes before the time limit; on pre-emption Slurm sends TERM and requeues.
trap 'stop_driver; scontrol requeue "$SLURM_JOB_ID"' USR1
trap stop_driver TERM
wait "$driver"
