"""Any attention layer with a rule in it. It becomes a subclass of its own class, and so keeps all that it had."""

from functools import cache
from typing import Any

from torch import nn

from .interception import Interception
from .rules import InhibitedRule


class InterceptedLayer(nn.Module):
    rule: InhibitedRule
    stock_class: type[nn.Module]
    name_in_model: str

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        interception = Interception(self.name_in_model, self, self.rule, by_head=len(self.rule.alpha) > 1)
        return interception.run(self.stock_class.forward, self, *args, **kwargs)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """pickle finds a class by its name, and ours are made as they are needed."""
        return _new_layer, (self.stock_class,), *super().__reduce_ex__(2)[2:]


def intercept(name: str, layer: nn.Module, rule: InhibitedRule) -> None:
    layer.__class__ = _subclass_of(type(layer))  # type: ignore[arg-type]
    layer.name_in_model, layer.rule = name, rule  # type: ignore[assignment]


@cache
def _subclass_of(stock_class: Any) -> type[InterceptedLayer]:
    # The subclass keeps the name, because Hugging Face picks layers by their class's name.
    return type(stock_class.__name__, (InterceptedLayer, stock_class), {"stock_class": stock_class})


def _new_layer(stock_class: type) -> InterceptedLayer:
    return object.__new__(_subclass_of(stock_class))
