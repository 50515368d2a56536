"""A GPU's rules, on a CPU: tensors that were sent to it cannot mix with others, or be read without being fetched."""

from weakref import WeakSet

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

EXEMPT = {"__set__", "copy_", "untyped_storage", "_parse_to", "device", "_has_compatible_shallow_copy_type", "__repr__"}
FOLLOW_THE_FIRST = ("new_", "expand_as", "view_as", "type_as", "__getitem__", "__setitem__")


class DeviceRules(TorchFunctionMode):
    """`kind` is "cuda", or "mps", which also lacks float64. The numbers stay on the CPU throughout."""

    def __init__(self, kind):
        super().__init__()
        self.kind, self.storages = kind, WeakSet()

    def holds(self, tensor):
        return tensor.untyped_storage() in self.storages

    def send(self, result):
        for tensor in _tensors(result):
            if self.kind == "mps" and tensor.dtype == torch.float64:
                raise TypeError("MPS has no float64")
            self.storages.add(tensor.untyped_storage())
        return result

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            answers = {"device": torch.device(self.kind, 0), "is_cpu": False, f"is_{self.kind}": True}
            is_ours = (field := function.__self__.__name__) in answers and self.holds(args[0])
            return answers[field] if is_ours else function(*args)
        if name in EXEMPT:
            return function(*args, **kwargs)
        if name in ("to", "cpu") or kwargs.get("device") is not None:
            return self._move(function, name, args, kwargs)
        inputs = [args[0]] if name == "__deepcopy__" else _tensors((args, kwargs))
        here = [tensor for tensor in inputs if self.holds(tensor)]
        if here and name in ("numpy", "__array__"):
            raise TypeError(f"A tensor on {self.kind} cannot become an array")
        is_mixed = any(tensor.ndim and not self.holds(tensor) for tensor in inputs)
        if here and is_mixed and not (name.startswith(FOLLOW_THE_FIRST) and self.holds(inputs[0])):
            raise RuntimeError(f"{name} got tensors on both the CPU and {self.kind}")
        return self.send(function(*args, **kwargs)) if here else function(*args, **kwargs)

    def _move(self, function, name, args, kwargs):
        """Or create."""
        args, target = list(args), "cpu" if name == "cpu" else kwargs.pop("device", None)
        if name == "to" and len(args) > 1 and isinstance(args[1], str | torch.device):
            target, args[1] = args[1], "cpu"
        elif name == "to" and len(args) > 1 and isinstance(args[1], torch.Tensor):
            target = self.kind if self.holds(args[1]) else "cpu"
        is_wanted = self.holds(args[0]) if target is None else str(target) != "cpu"
        result = function(*args, **kwargs)
        if is_wanted == self.holds(result):
            return result
        return self.send(result.clone()) if is_wanted else result.clone()


def _tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]
