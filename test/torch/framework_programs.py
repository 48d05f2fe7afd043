"""Programs on torch.distributed and transformers."""
import os
import tempfile
from typing import Any

import torch
import torch.distributed as dist
from harness import main, on_both, perceptron, train


@on_both
def ddp_and_fsdp() -> Any:
    """NCCL takes one rank for each GPU, so this has one."""
    from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard

    def shard(model: Any) -> Any:
        fully_shard(model[0])
        return fully_shard(model)

    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    torch.cuda.set_device(0)
    with tempfile.TemporaryDirectory() as folder:
        dist.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        losses = []
        for wrap in torch.nn.parallel.DistributedDataParallel, FullyShardedDataParallel, shard:
            model = wrap(perceptron())
            losses.append(train(model, torch.optim.AdamW(model.parameters()), [64, 999, 8, 4096]))
        total = torch.ones(1 << 22, device="cuda")
        dist.all_reduce(total, async_op=True).wait()
        gathered = torch.empty_like(total)
        dist.all_gather_into_tensor(gathered, total)
        losses.append([gathered.sum().item()])
        dist.destroy_process_group()
    return losses


@on_both
def transformers_load_generate_and_train() -> Any:
    os.environ["HF_HUB_OFFLINE"] = "1"
    import transformers

    config = transformers.LlamaConfig(vocab_size=512, hidden_size=128, intermediate_size=256,
                                      num_hidden_layers=2, num_attention_heads=4)
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(512, (32, 48))]
    with tempfile.TemporaryDirectory() as folder:
        transformers.LlamaForCausalLM(config).save_pretrained(folder)
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, device_map="cuda")
        tokens = model.generate(torch.tensor([[1, 5, 9]], device="cuda"), max_new_tokens=16,
                                do_sample=False)
        options = transformers.TrainingArguments(folder, max_steps=4, report_to=[],
                                                 save_strategy="no", skip_memory_metrics=False)
        metrics = transformers.Trainer(model, options, train_dataset=rows).train().metrics
    assert metrics["train_mem_gpu_peaked_delta"] > 0
    return tokens.tolist(), round(metrics["train_loss"], 4)


if __name__ == "__main__":
    main(globals())
