"""Teaching: a fixed network describes each item, and only a small head is fitted. It needs no PyTorch."""
