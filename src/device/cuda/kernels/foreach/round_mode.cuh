// Faults unless the mode is one of those whose bits are set in a.modes.
KERNEL(1) {
  const double mode = convert<double>(*a.mode);
  for (int64_t rest = a.modes, known = 0; rest != 0; rest >>= 1, ++known)
    if (rest & 1 && mode == (double)known) return;
  raise_fault(a, __double_as_longlong(mode));
}
