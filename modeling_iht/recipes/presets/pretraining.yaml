# The network that weighs the counts, on a mixture of graphs. scripts/pretrain.sh makes the shipped weights so.
#   accelerate launch train.py --graphs A B C --output_dir runs/mixture
# With --stages counts,encode_once it then trains the text encoder on them too.
stages: counts
graph_counts: true
num_neighbors: 0
held_back_share: 0
weight_decay: 0.05
keep: last
counts_learning_rate: 0.005
