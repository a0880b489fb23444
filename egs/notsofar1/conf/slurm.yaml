# What every job asks for when cmd.sh says slurm.
partition: null
account: null
memory: 64G
minutes: 1440
cpus: 8   # For each GPU.
gpus: 4   # On each node, for training and the LLM server. A decoding job takes one.
nodes: 1  # For training.
