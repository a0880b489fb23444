"""The one training loop, on transformers' Trainer."""

import json
import logging
import math
import os
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.integrations import TensorBoardCallback

from hintt import store
from hintt.device import keep_freed_memory, pick_dtype
from hintt.errors import GpuMemoryError, HinttError, UsageError
from hintt.progress import redraw_pause
from hintt.train import progress
from hintt.train.batches import Examples, Order, collate
from hintt.train.task import Example, Task, Training

log = logging.getLogger(__name__)

_REMEMBERED_NORMS = 1000
_LOG_STEPS = 10


def train(
    task: Task,
    settings: Training,
    training: Iterable[Example],
    development: Iterable[Example],
    folder: Path,
    device: torch.device,
) -> None:
    """Leaves each epoch's weights in `folder`, and last of all `history.json`."""
    if device.type == "cpu":
        keep_freed_memory()
    sets = [
        Examples([part for whole in recordings for part in task.examples(whole, trains)])
        for recordings, trains in ((training, True), (development, False))
    ]
    if not all(sets):
        raise HinttError("the labels give no example to train on, or none to validate with")
    trainer = _Trainer(task, settings, _arguments(settings, folder, device), *sets)
    if settings.fsdp and "FSDP" not in str(trainer.accelerator.distributed_type):
        raise UsageError("fsdp needs two or more GPUs")
    resumed = progress.newest_whole(folder)
    trainer.args.eval_on_start = resumed is None
    with logging_redirect_tqdm([logging.getLogger("hintt")]):
        try:
            trainer.train(resume_from_checkpoint=resumed and str(resumed))
        except torch.OutOfMemoryError:
            raise GpuMemoryError from None
    if trainer.is_world_process_zero():
        history = trainer.state.log_history
        curves = {
            name: [(row["epoch"], row[key]) for row in history if key in row]
            for name, key in (("training", "loss"), ("development", "eval_loss"))
        }
        progress.plot(folder / "loss.png", curves, "Loss")
        store.write(folder / "history.json", json.dumps(history, indent=1))


def _arguments(settings: Training, folder: Path, device: torch.device) -> TrainingArguments:
    processes, on_cpu = int(os.environ.get("WORLD_SIZE", 1)), device.type == "cpu"
    share, spare = divmod(settings.batch_size, processes)
    if spare:
        raise UsageError(f"{processes} processes cannot share a batch of {settings.batch_size}")
    micro = max(size for size in range(1, settings.micro_batch + 1) if share % size == 0)
    dtype = pick_dtype(device, settings.precision)
    arguments = TrainingArguments(
        str(folder),
        per_device_train_batch_size=micro,
        per_device_eval_batch_size=micro,
        gradient_accumulation_steps=share // micro,
        num_train_epochs=settings.epochs,
        max_steps=settings.steps or -1,
        learning_rate=settings.rate,
        lr_scheduler_type=settings.schedule.replace("constant", "constant_with_warmup"),
        warmup_steps=settings.warmup if settings.warmup < 1 else int(settings.warmup),
        max_grad_norm=1 if settings.clip == "auto" else settings.clip,
        bf16=dtype == torch.bfloat16,
        fp16=dtype == torch.float16,
        seed=settings.seed,
        use_cpu=on_cpu,
        ddp_backend="gloo" if on_cpu and processes > 1 else None,
        fsdp=settings.fsdp or None,
        fsdp_config={"version": 2} if settings.fsdp else None,
        dataloader_num_workers=0 if on_cpu else min(8, len(os.sched_getaffinity(0))),
        dataloader_multiprocessing_context=None if on_cpu else "fork",  # The task is not copied.
        dataloader_pin_memory=not on_cpu,
        save_strategy="no",
        save_total_limit=2,
        logging_steps=_LOG_STEPS,
        logging_nan_inf_filter=False,
        label_names=["labels"],
        remove_unused_columns=False,
        report_to="none",
        disable_tqdm=True,
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # Or it would spread one process over every GPU.
    return arguments


class _Objective(nn.Module):
    """Divides by the labels of the whole update, so that micro-batches add up to one batch."""

    accepts_loss_kwargs = True
    norms: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.network, self.summed_loss = task.module, task.loss
        self._no_split_modules = getattr(task.module, "_no_split_modules", None)
        self.register_buffer("norms", torch.full([_REMEMBERED_NORMS], torch.nan))

    def forward(self, num_items_in_batch: Tensor, **batch: Tensor) -> dict[str, Tensor]:
        return {"loss": self.summed_loss(batch) / num_items_in_batch}


class _Bar(TrainerCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        shown: Any = {"mininterval": redraw_pause(), "disable": not state.is_world_process_zero}
        self.bar = tqdm(None, "training", state.max_steps, initial=state.global_step, **shown)

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" in logs:
            self.bar.set_postfix(loss=logs["loss"], refresh=False)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.bar.close()


class _Trainer(Trainer):
    def __init__(
        self,
        task: Task,
        settings: Training,
        arguments: TrainingArguments,
        training: Examples,
        development: Examples,
    ) -> None:
        self.task, self.settings, self.folder = task, settings, Path(arguments.output_dir)
        model = _Objective(task)
        for weight in model.parameters():
            if weight.requires_grad or not (
                arguments.bf16 and weight.dtype == torch.bfloat16 and not arguments.use_cpu
            ):
                weight.data = weight.data.float()
        moving = chain(
            (p for p in model.named_parameters() if p[1].requires_grad), model.named_buffers()
        )
        self.changing = {name for name, _ in moving}
        super().__init__(model, arguments, partial(collate, task), training, development)
        self.remove_callback(PrinterCallback)
        self.add_callback(_Bar())
        self.add_callback(_Epochs(self))
        if self.is_world_process_zero():
            self.add_callback(TensorBoardCallback(SummaryWriter(str(self.folder / "tensorboard"))))

    def create_optimizer(self, model: Any = None) -> Any:
        rates = {"lr": self.settings.rate, "weight_decay": self.settings.weight_decay}
        self.optimizer = torch.optim.AdamW(self.task.groups(), **rates, fused=True)  # type: ignore[arg-type]
        return self.optimizer

    def _get_train_sampler(self, *_: Any) -> Order:
        lengths = [example.end - example.start for example in self.train_dataset.items]
        size, seed = self.settings.batch_size, self.settings.seed
        return Order(lengths, size, seed, lambda: int(self.state.epoch or 0))

    def _clip_grad_norm(self, model: nn.Module) -> Tensor:
        automatic = self.settings.clip == "auto"
        limit = math.inf if automatic else self.settings.clip
        norm = self.accelerator.clip_grad_norm_(model.parameters(), limit)
        if not norm.isfinite():
            model.zero_grad()  # The update is skipped, so one bad batch cannot ruin the weights.
        elif automatic:
            self.model.norms[self.state.global_step % _REMEMBERED_NORMS] = norm
            limit = self.model.norms.nanquantile(0.9)
            nn.utils.clip_grads_with_norm_(model.parameters(), limit, norm)
        return norm

    def changed_tensors(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: x.contiguous() for name, x in state.items() if name in self.changing}

    def _save(self, output_dir: str, state_dict: dict[str, Tensor] | None = None) -> None:
        """Frozen tensors stay in the checkpoint that training started from."""
        if self.args.should_save:
            with store.whole(Path(output_dir) / "model.safetensors") as draft:
                save_file(self.changed_tensors(state_dict or self.model.state_dict()), draft)

    def _issue_warnings_after_load(self, _: Any) -> None:
        """The frozen tensors are missing on purpose."""


class _Epochs(TrainerCallback):
    """An epoch is validated and kept before its checkpoint is, so that no crash can skip that."""

    def __init__(self, trainer: _Trainer) -> None:
        self.trainer, self.settings = trainer, trainer.settings

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        ends = control.should_training_stop or state.epoch % 1 == 0
        control.should_evaluate = ends
        control.should_log |= ends
        control.should_save = ends or state.global_step % self.settings.save_steps == 0

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        losses = progress.development_losses(state.log_history)
        epoch = max(losses)
        if not math.isfinite(losses[epoch]):
            raise HinttError(f"the development loss is {losses[epoch]}; lower the learning rate")
        if state.is_world_process_zero:
            log.info("epoch %d: development loss %.4f", epoch, losses[epoch])
        if not epoch:
            return
        tensors = self.trainer.accelerator.get_state_dict(self.trainer.model)
        if args.should_save:
            own = self.trainer.changed_tensors(tensors).items()
            with store.whole(progress.weights_file(self.trainer.folder, epoch)) as draft:
                save_file({n.removeprefix("network."): x for n, x in own if n != "norms"}, draft)
        best = min(range(1, epoch + 1), key=losses.__getitem__)
        control.should_training_stop |= epoch - best >= (self.settings.patience or math.inf)
        control.should_save &= not control.should_training_stop

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.trainer.accelerator.wait_for_everyone()
        if args.should_save:
            progress.seal(self.trainer.folder / f"checkpoint-{state.global_step}")
