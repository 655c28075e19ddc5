import csv

from support.paths import CHECKOUT

# Peak reserved memory printed in unslothai/notebooks (bdda2efc), all on NVIDIA cards.
with (CHECKOUT / "tests" / "data" / "qlora-memory.csv").open(encoding="utf-8") as file:
    MEASURED_RUNS = {row["model"]: row for row in csv.DictReader(file)}

LLAMA_8B = {
    "model_type": "llama",
    "hidden_size": 4096,
    "num_hidden_layers": 32,
    "vocab_size": 128256,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
LLAMA_8B_PARAMETERS = 8_030_261_248
