#include "check/nonfinite.h"

#include <math.h>
#include <stdlib.h>

#include "base/arith.h"
#include "check/report.h"
#include "kernels/convert.h"
#include "runtime/transfer.h"

typedef struct sighting {
  const char *address;
  double value;
} sighting;

typedef struct scan {
  const belay_view *view;
  belay_convert_fn load;
  int64_t size_bytes;
  int parts;  // doubles per element
  sighting found;
} scan;

static bool scan_row(scan *self, const char *row, int64_t count, int64_t stride) {
  enum { BLOCK = 256 };
  double values[2 * BLOCK];
  for (int64_t done = 0; done < count; done += BLOCK) {
    const int64_t length = belay_min(BLOCK, count - done);
    self->load(length, values, 1, row + done * stride * self->size_bytes, stride);
    for (int64_t i = 0; i < length * self->parts; ++i) {
      if (isfinite(values[i])) continue;
      self->found =
          (sighting){row + (done + i / self->parts) * stride * self->size_bytes, values[i]};
      return true;
    }
  }
  return false;
}

static bool scan_from(scan *self, int32_t dim, const char *address) {
  const belay_view *view = self->view;
  if (dim == view->rank) return scan_row(self, address, 1, 0);
  const int64_t count = view->strides[dim] == 0 ? 1 : view->dims[dim];
  if (dim == view->rank - 1) return scan_row(self, address, count, view->strides[dim]);
  for (int64_t i = 0; i < count; ++i)
    if (scan_from(self, dim + 1, address + i * view->strides[dim] * self->size_bytes)) return true;
  return false;
}

static bool has_floats(const belay_view *view) {
  return view->numel > 0 && belay_dtype_in(view->dtype, BELAY_FLOATS | BELAY_COMPLEXES);
}

// Has no address if every element is finite.
static sighting find_on_host(const belay_view *view) {
  if (!has_floats(view)) return (sighting){0};
  const bool is_complex = belay_dtype_in(view->dtype, BELAY_COMPLEXES);
  scan self = {view,
               belay_converter(is_complex ? ACL_COMPLEX128 : ACL_DOUBLE, view->dtype),
               belay_dtype_size(view->dtype),
               is_complex ? 2 : 1,
               {0}};
  scan_from(&self, 0, view->data);
  return self.found;
}

static sighting find(const belay_view *view) {
  belay_view fetched = *view;
  void *copy = NULL;
  if (!has_floats(view) || belay_view_fetch(&fetched, &copy) != BELAY_OK) return (sighting){0};
  sighting found = find_on_host(&fetched);
  if (found.address) found.address = (char *)view->data + (found.address - (char *)fetched.data);
  free(copy);
  return found;
}

bool belay_nonfinite_in_arguments(const belay_operator *op, const belay_argument *arguments) {
  for (int32_t i = 0; i < op->param_count; ++i) {
    const belay_param *param = &op->params[i];
    if (param->flags & BELAY_PARAM_SLOT) continue;
    if (param->kind == BELAY_PARAM_REAL && !isfinite(arguments[i].real)) return true;
    const belay_scalar *scalar = param->kind == BELAY_PARAM_SCALAR ? arguments[i].handle : NULL;
    if (scalar &&
        find_on_host(
            &(belay_view){.data = (void *)scalar->bits, .numel = 1, .dtype = scalar->dtype})
            .address)
      return true;
  }
  return false;
}

// Whether the operand holds values from outside the launch, as task number `index` starts.
static bool comes_from_outside(const belay_digest *digest, const belay_task *task, int32_t index,
                               int32_t operand) {
  const int32_t buffer = task->places[operand].buffer;
  const bool is_read = belay_task_role(task, operand) != BELAY_ROLE_OUTPUT;
  if (!is_read || buffer <= BELAY_BUFFER_WORKSPACE || buffer >= digest->tensor_end) return false;
  if (buffer < BELAY_BUFFER_FIRST_BOUND) return true;
  const int32_t first_write = digest->tensors[buffer].first_write;
  return first_write < 0 || first_write >= index;
}

bool belay_nonfinite_inputs_are_finite(const belay_launch *launch) {
  const belay_digest *digest = (const belay_digest *)launch->program->checker_digest;
  for (int32_t i = 0; i < launch->program->task_count; ++i) {
    const belay_task *task = &launch->program->tasks[i];
    if (task->kernel->flags & BELAY_KERNEL_MAY_TOUCH) return false;
    for (int32_t k = 0; k < task->input_count + task->output_count; ++k) {
      const belay_view view = belay_task_view(task, k, launch->buffers);
      if (comes_from_outside(digest, task, i, k) && find(&view).address) return false;
    }
  }
  return !digest->has_nonfinite_argument;
}

bool belay_nonfinite_check_outputs(const belay_work *work) {
  for (const belay_access *access = work->accesses; access < work->accesses + work->access_count;
       ++access) {
    const sighting found = belay_access_writes(access) ? find(&access->view) : (sighting){0};
    if (found.address)
      return belay_report(
          &(belay_finding){BELAY_RULE_NAN, belay_party_of(NULL, work, access),
                           .fix = "Look for an overflow, a division by zero or an argument outside "
                                  "the operator's domain; a wider type may help."},
          "%s makes %s from finite inputs, first in %s at byte %zu", work->site.call,
          isnan(found.value) ? "NaN" : "infinity", access->name,
          (uintptr_t)found.address - access->range.begin);
  }
  return false;
}
