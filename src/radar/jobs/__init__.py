"""What the commands do: all that reads, pays or writes. The thinking is in `analysis`."""
