"""Leaves out those steps, evaluations and saves of a transformers ``Trainer`` that repeat what has been seen.

The trainer's loop runs as ever, with every batch in its order. Only the work on the card is replaced, by its requests
to the allocator. See docs/internals/fit.md.
"""

from __future__ import annotations

import random
import sys
from collections import OrderedDict
from contextlib import ExitStack
from functools import partial
from typing import Any, Callable, NoReturn

from ..probe import events, process
from ..probe.patching import hide_our_frames, replace
from . import own_code, shapes
from .replay import NO_BLOCKS, Replayer
from .steps import Prediction, Steps
from .tape import Misjudged, Stretch, Tape, Unrepeatable

_WARM_UP = 2  # steps that make the optimizer's state and the libraries' workspaces
_FEWEST_STEPS = 30  # for which learning pays
_MOST_LESSONS = 600  # real steps, after which it is clear that they do not repeat
_MOST_BATCHES_AHEAD = 4096
_INSIDE_A_STEP = ("on_pre_optimizer_step", "on_optimizer_step", "on_substep_end")


def watch(trainer_class: Any, told: dict[str, Any]) -> None:
    """``told`` gets the fields of ``runs.whole_run.WholeRun`` that say what was left out."""
    batches: OrderedDict[int, shapes.Shape | None] = OrderedDict()  # by the id that each has on the card
    tapes: list[Tape] = []

    def send_to_device(original: Any, batch: Any, *args: Any, **kwargs: Any) -> Any:
        shape = None if "every_step_because" in told else shapes.of_batch(process.meter.torch, batch)
        sent = original(batch, *args, **kwargs)
        batches[id(sent)] = shape
        batches.move_to_end(id(sent))
        if len(batches) > _MOST_BATCHES_AHEAD:
            batches.popitem(last=False)
        return sent

    def train(original: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        if not tapes:
            tapes.append(Tape(process.meter.torch))
            replace(sys.modules["accelerate.data_loader"], "send_to_device", send_to_device)
        with ExitStack() as undo:
            _Training(trainer, tapes[0], batches, told, undo)
            return original(trainer, *args, **kwargs)

    if "accelerate.data_loader" in sys.modules:
        replace(trainer_class, "train", train)


def _stand_in(undo: ExitStack, owner: Any, name: str, stand_in: Callable[..., Any]) -> None:
    """For one object, so that it comes before whatever a subclass does. ``stand_in`` gets the original first."""
    if hasattr(owner, name):
        names = vars(owner)
        undo.callback(*((names.__setitem__, name, names[name]) if name in names else (names.pop, name, None)))
        names[name] = partial(stand_in, getattr(owner, name))


def _refuse(why: str) -> NoReturn:
    raise Unrepeatable(why)


class _Training:
    def __init__(
        self, trainer: Any, tape: Tape, batches: dict[int, shapes.Shape | None], told: dict[str, Any], undo: ExitStack
    ) -> None:
        self._trainer, self._tape, self._batches, self._told = trainer, tape, batches, told
        self._steps, self._replayer = Steps(tape, process.meter), Replayer(tape, process.meter)
        self._functions = own_code.Functions()
        self._step = self._lessons = 0
        self._in_step = self._left_out = self._given_up = False
        self._next_is_real = self._may_have_changed = False
        self._shapes: list[shapes.Shape | None] = []
        self._stretches: list[Stretch] = []
        self._expected: Prediction | None = None
        self._loss = self._norm = self._generators = None  # as of the last real step
        self._step_undo = ExitStack()
        self._predicts_unevenly: bool | None = None  # known after the first batch of an evaluation
        self._lines_seen: set[tuple[str, Any]] = set()
        #: For each kind of evaluation or save: the last real one, its answer, and whether it repeated the one before.
        self._repeats: dict[Any, tuple[Stretch, Any, bool]] = {}
        undo.callback(self._end)
        for owner, name, stand_in in (
            (trainer, "get_batch_samples", self._get_batches),
            (trainer, "training_step", self._training_step),
            (trainer, "floating_point_ops", self._count_operations),
            (trainer, "evaluation_loop", self._evaluate),
            (trainer, "prediction_step", self._predict),
            (trainer, "_save_checkpoint", self._save),
            (trainer.accelerator, "clip_grad_norm_", self._clip),
            (trainer.callback_handler, "call_event", self._call_event),
        ):
            _stand_in(undo, owner, name, stand_in)

    def _end(self) -> None:
        self._step_undo.close()
        self._functions.stop()
        if self._tape.running:
            self._tape.stop()
        self._loss = self._norm = None

    # Steps

    def _get_batches(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        if self._in_step:
            self._guarded(_refuse, "a step takes batches from two epochs")  # as in transformers 4.46
        answer = original(*args, **kwargs)
        self._shapes = [self._batches.pop(id(batch), None) for batch in answer[0]]
        return answer

    def _training_step(self, original: Any, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if not (self._in_step or self._given_up):
            if not hasattr(self._trainer, "get_batch_samples"):  # Before 4.46, there is no look ahead.
                self._shapes = [self._batches.pop(id(inputs), None)]
            self._guarded(self._begin_step, model)
        if self._left_out:
            return self._loss
        self._loss = None
        self._loss = loss = original(model, inputs, *args, **kwargs)
        if self._tape.running:
            self._stretches.append(self._tape.cut())
        return loss

    def _begin_step(self, model: Any) -> None:
        self._in_step, self._step = True, self._step + 1
        known = [shape for shape in self._shapes if shape]
        if why := self._refusal() if self._step == 1 else None:
            raise Unrepeatable(why)
        if len(known) < len(self._shapes) or not known:
            raise Unrepeatable("its batches hold more than tensors")
        if self._step <= _WARM_UP:
            return
        self._replayer.check_leak_lasts()
        self._expected = self._steps.predict(known)
        is_check = self._step & (self._step - 1) == 0 or self._is_last(ahead=1)
        if self._expected and not (is_check or self._next_is_real):
            self._leave_out(self._expected, model)
            return
        self._stretches, self._generators = [], self._state_of_generators()
        self._tape.start()
        if self._step == _WARM_UP + 1:
            self._functions.start()

    def _leave_out(self, prediction: Prediction, model: Any) -> None:
        self._left_out = True
        self._count("steps_left_out")
        self._replayer.step(*prediction)
        _stand_in(self._step_undo, self._trainer.optimizer, "step", lambda *args, **kwargs: process.count_step())
        _stand_in(self._step_undo, model, "zero_grad", lambda *args, **kwargs: None)
        args = self._trainer.args  # Checking an old loss again would take a quarter of the time.
        self._step_undo.callback(setattr, args, "logging_nan_inf_filter", args.logging_nan_inf_filter)
        args.logging_nan_inf_filter = False

    def _end_step(self) -> None:
        self._step_undo.close()
        self._in_step = self._left_out = False
        if not self._tape.running:
            return
        self._functions.stop()
        stretches = [*self._stretches, self._tape.cut()]
        self._tape.stop()
        if why := self._functions.doubt() if self._step == _WARM_UP + 1 else None:
            raise Unrepeatable(why)
        if self._generators != self._state_of_generators():
            raise Unrepeatable("its steps draw random numbers on the host")
        if not self._tape.faithful or len(stretches) != len(self._shapes) + 1:
            raise Unrepeatable("its steps use several streams or cards, or catch a failed allocation")
        if self._expected and not all(map(Stretch.is_like, stretches, self._expected.stretches)):
            raise Unrepeatable(f"step {self._step:,} took other memory than the steps before it")
        self._steps.learn(self._step, [shape for shape in self._shapes if shape], stretches)
        self._next_is_real = self._may_have_changed = False
        self._lessons += 1
        if self._lessons > _MOST_LESSONS:
            self._give_up("too few of its steps are alike")

    def _clip(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._left_out:
            self._norm = None
            self._norm = original(*args, **kwargs)
        return self._norm

    def _count_operations(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        """It walks the whole model, for a figure in the log."""
        return 0 if self._left_out else original(*args, **kwargs)

    def _state_of_generators(self) -> Any:
        """The order of later batches may hang on them."""
        return bytes(process.meter.torch.get_rng_state().numpy()), random.getstate()

    def _is_last(self, ahead: int = 0) -> bool:
        return bool(self._trainer.state.global_step + ahead >= self._trainer.state.max_steps)

    def _refusal(self) -> str | None:
        trainer, args = self._trainer, self._trainer.args
        hooks = [getattr(type(each), name, None) for each in self._own_callbacks() for name in _INSIDE_A_STEP]
        reasons = {
            "it is short": trainer.state.max_steps - trainer.state.global_step < _FEWEST_STEPS,
            "it uses several cards": args.world_size > 1 or args.n_gpu > 1,
            "it uses DeepSpeed or FSDP": bool(args.deepspeed or args.fsdp),
            "it is compiled": args.torch_compile or hasattr(trainer.model, "_orig_mod"),
            "it empties the cache at some steps": getattr(args, "torch_empty_cache_steps", None),
            "a callback works inside its steps": any(not own_code.is_known(hook.__module__) for hook in hooks if hook),
            "it takes torch 2.1 to leave steps out": not hasattr(
                process.meter.torch._C, "_cuda_record_memory_history_legacy"
            ),
            "it takes transformers 4.46 to leave out steps of several batches": args.gradient_accumulation_steps > 1
            and not hasattr(trainer, "get_batch_samples"),
        }
        return next((why for why, holds in reasons.items() if holds), None)

    # Callbacks, which run in every step

    def _own_callbacks(self) -> list[Any]:
        return [
            each for each in self._trainer.callback_handler.callbacks if not own_code.is_known(type(each).__module__)
        ]

    def _call_event(self, original: Any, event: str, *args: Any, **kwargs: Any) -> Any:
        if event == "on_step_end" and self._in_step:
            self._guarded(self._end_step)
        if event == "on_prediction_step" and self._tape.running:
            self._tape.collect()
        if self._given_up or not self._own_callbacks():
            return original(event, *args, **kwargs)
        answer, lines = own_code.lines_run_by(partial(original, event, *args, **kwargs))
        if lines and (event, lines) not in self._lines_seen:  # It has done something new, such as unfreezing layers.
            self._lines_seen.add((event, lines))
            self._next_is_real = self._may_have_changed = True
            self._repeats.clear()
        return answer

    # Evaluations and saves

    def _evaluate(self, original: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
        def instead(answer: Any) -> Any:
            for _ in loader:  # Loading may draw random numbers, and so decide the order of later batches.
                pass
            return answer._replace(metrics=dict(answer.metrics))

        def brief(answer: Any) -> Any:
            return answer._replace(predictions=None, label_ids=None, metrics=dict(answer.metrics))

        work = partial(original, loader, *args, **kwargs)
        if kwargs.get("description") != "Evaluation":  # The caller may want the predictions.
            return work()
        rows = getattr(loader, "dataset", loader)  # The trainer makes a new copy of a Hub data set each time.
        key = kwargs.get("metric_key_prefix"), getattr(rows, "_fingerprint", None) or id(rows)
        return self._repeated("evaluations_left_out", "evaluate", key, work, brief, instead)

    def _predict(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        if self._predicts_unevenly is not None:
            return original(*args, **kwargs)
        functions = own_code.Functions()
        functions.start()
        try:
            return original(*args, **kwargs)
        finally:
            functions.stop()
            self._predicts_unevenly = bool(functions.doubt())

    def _save(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        work = partial(original, *args, **kwargs)
        return self._repeated("saves_left_out", "save", None, work, lambda _: None, lambda _: None)

    def _repeated(
        self,
        counter: str,
        phase: str,
        key: Any,
        work: Callable[[], Any],
        brief: Callable[[Any], Any],
        instead: Callable[[Any], Any],
    ) -> Any:
        """Once two real ones in a row were alike and kept nothing, only the last of the run is real."""
        if self._given_up or self._in_step or self._tape.running or self._is_last():
            return work()
        before, answer, repeats = self._repeats.get((phase, key), (None, None, False))
        if before and repeats:
            self._count(counter)
            process.by_step.during(phase, self._replayer.step, [before])
            return process.by_step.during(phase, instead, answer)
        self._next_is_real = True
        self._tape.start()
        try:
            answer = work()
            stretch = self._tape.cut()
        finally:
            self._tape.stop()
        left = int(stretch.sizes_left(NO_BLOCKS).sum())
        is_level = left == sum(self._tape.freed_earlier.values()) and left <= self._steps.negligible
        repeats = bool(before and stretch.is_like(before) and is_level and self._tape.faithful)
        self._repeats[phase, key] = (
            stretch,
            brief(answer),
            repeats and not (phase == "evaluate" and self._predicts_unevenly),
        )
        return answer

    # When steps turn out not to repeat

    def _count(self, what: str) -> None:
        self._told[what] = self._told.get(what, 0) + 1

    def _guarded(self, work: Callable[..., None], *args: Any) -> None:
        try:
            work(*args)
        except Unrepeatable as why:
            relied_on_it = self._told.get("steps_left_out") and not self._may_have_changed
            if isinstance(why, Misjudged) or relied_on_it:
                self._start_again(str(why))
            self._give_up(str(why))
        except BaseException as error:
            hide_our_frames(error)
            raise

    def _give_up(self, why: str) -> None:
        self._given_up, self._in_step, self._left_out = True, False, False
        self._told["every_step_because"] = why
        self._end()

    def _start_again(self, why: str) -> NoReturn:
        """The harness does, with every step. An exception could be caught by the script."""
        self._told["every_step_because"] = why
        process.record.update(status="failed", reason=why, transient=False)
        events.emit("stopped")
        process.finish()
        process.leave(1)
