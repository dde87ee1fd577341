"""What we use of torch-geometric. Import it from here.

Version 2.8 passes two classes of its pooling layers to `torch.jit.script` on import, and torch 2.16 no longer has
that. The classes work as plain Python too.
"""

from unittest.mock import patch

import torch

with patch.object(torch.jit, "script", lambda plain: plain, create=True):
    from torch_geometric.data import Data
    from torch_geometric.nn import MessagePassing
    from torch_geometric.utils import scatter

__all__ = ["Data", "MessagePassing", "scatter"]
