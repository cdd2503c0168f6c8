"""Networks: a shape, a layout of flat weights, and the kernel that evaluates them."""

from punn.networks.base import Network
from punn.networks.deep import DeepProductNetwork
from punn.networks.product import ProductNetwork
from punn.networks.summation import SumNetwork

__all__ = ["DeepProductNetwork", "Network", "ProductNetwork", "SumNetwork"]
