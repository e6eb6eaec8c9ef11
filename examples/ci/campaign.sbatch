#!/bin/sh
# A campaign as a Slurm job array: each task takes one shard, and a last job merges them.
#
#   sbatch campaign.sbatch OUT --llc llc-22 --mcpu gfx942,gfx1250 --seconds 28000
#
# OUT must be on a file system that all nodes share. For more shards, or more cores for each, give sbatch another
# --array or --cpus-per-task. A task that is requeued, or a job that is submitted again, goes on where it stopped.
#
#SBATCH --job-name=wavetank
#SBATCH --array=1-4
#SBATCH --cpus-per-task=1
#SBATCH --time=08:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

set -eu
out=${1:?give a folder, and then the flags of wavetank campaign}
shift
shard=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN + 1))

if [ "$shard" = 1 ]; then
  # After the whole array, however its tasks end, since a task that is killed loses no finding.
  sbatch --job-name=wavetank-merge --dependency="afterany:$SLURM_ARRAY_JOB_ID" /dev/stdin "$out" <<'MERGE'
#!/bin/sh
wavetank merge "$1"/shard-* --out "$1/merged" || [ $? = 1 ]
MERGE
fi

# Exit status 1 means that there are findings, which is no failure of the job.
wavetank campaign "$@" --shard "$shard/$SLURM_ARRAY_TASK_COUNT" --threads "$SLURM_CPUS_PER_TASK" \
  --out "$out/shard-$shard" || [ $? = 1 ]
