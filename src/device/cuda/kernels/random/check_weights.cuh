// Checks each weight, or after they have been summed, each row's total.
KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    if (a.checks_totals) {
      const double total = a.sums[(item + 1) * a.width.size - 1];
      if (total == 0 || total - total != 0) raise_fault(a, true, __double_as_longlong(total), item);
    } else {
      const double weight = convert<double>(a.weights[item]);
      if (!(weight >= 0))
        raise_fault(a, false, __double_as_longlong(weight), a.width.quotient(item));
    }
  }
}
