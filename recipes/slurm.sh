#!/usr/bin/env bash
# sbatch recipes/slurm.sh --config recipes/configs/wmt.yaml --output_dir runs/wmt
# An example, not run on a cluster. A requeued job goes on from its last checkpoint.
#SBATCH --job-name=polygon
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
set -euo pipefail

MAIN_HOST=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MAIN_HOST PROCESSES=$((SLURM_NNODES * 8))

# Single quotes, so that each node reads its own SLURM_NODEID.
srun bash -c 'exec accelerate launch --config_file recipes/accelerate/multi_node.yaml \
    --num_machines "$SLURM_NNODES" --num_processes "$PROCESSES" \
    --machine_rank "$SLURM_NODEID" --main_process_ip "$MAIN_HOST" \
    recipes/train_polygon.py "$@"' launch "$@"
