"""The row cache and the null cache: what fills them, and how fresh they are."""
