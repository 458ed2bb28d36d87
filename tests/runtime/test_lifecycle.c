// Start-up, settings, devices, contexts, the log and the small queries.
#include <math.h>
#include <stdio.h>

#include "runtime/fixture.h"

static aclError restart_with(const char *name, const char *value) {
  assert_ok(aclFinalize());
  // The device is the one setting that comes from outside the test.
  char *device = getenv("BELAY_DEVICE") ? strdup(getenv("BELAY_DEVICE")) : NULL;
  setenv(name, value, 1);
  const aclError error = aclInit(NULL);
  unsetenv(name);
  if (device) setenv("BELAY_DEVICE", device, 1);
  free(device);
  return error;
}

static uint32_t device_count(void) {
  uint32_t count = 0;
  assert_ok(aclrtGetDeviceCount(&count));
  return count;
}

static int32_t current_device(void) {
  int32_t id = -1;
  return aclrtGetDevice(&id) == 107002 ? -1 : id;
}

static void test_finalize_ends_streams_and_init_starts_afresh(void **state) {
  (void)state;
  uint64_t *number = new_memory(8);
  test_poke(number, 0);
  assert_fails(aclInit(NULL), 100002, "already");
  assert_ok(append(stream, LARGE, number, 1));
  assert_ok(aclFinalize());
  assert_ok(aclFinalize());
  assert_int_equal(test_peek(number), 1);
  assert_ok(aclrtFree(number));
  assert_ok(aclInit(""));
  assert_int_equal(current_device(), -1);
  assert_fails(aclrtSynchronizeStream(stream), 107017, "destroyed");
  assert_fails(aclrtSynchronizeStream(NULL), 107002, "aclrtSetDevice");
}

static void test_wrong_settings_are_named(void **state) {
  (void)state;
  static const char *const cases[][3] = {{"BELAY_SOC", "H100", "Ascend910B3, "},
                                         {"BELAY_DEVICE", "abacus", "one of cpu"},
                                         {"BELAY_ISA", "mmx", "scalar"},
                                         {"BELAY_THREADS", "many", "from 1 to 1024"},
                                         {"ASCEND_GLOBAL_LOG_LEVEL", "5", "from 0 to 4"},
                                         {"ASCEND_RT_VISIBLE_DEVICES", "4", "from 0 to 3"},
                                         {"ASCEND_RT_VISIBLE_DEVICES", "1,1", "distinct"},
                                         {"ASCEND_RT_VISIBLE_DEVICES", "0;1", "commas"},
                                         {"ASCEND_RT_VISIBLE_DEVICES", "0,", "commas"},
                                         {"ASCEND_RT_VISIBLE_DEVICES", "-1", "from 0"},
                                         {"BELAY_DEVICE_MEMORY", "lots", "512M"},
                                         {"BELAY_DEVICE_COUNT", "17", "from 1 to 16"}};
  for (size_t i = 0; i < BELAY_COUNT_OF(cases); ++i) {
    assert_fails(restart_with(cases[i][0], cases[i][1]), 107000, cases[i][2]);
    assert_non_null(strstr(aclGetRecentErrMsg(), cases[i][0]));
  }
  // The default, and before aclInit. A machine may have several GPUs.
  assert_in_range(device_count(), 1, test_is_on_gpu() ? 16 : 1);
}

static void test_settings_choose_the_chip_and_the_devices(void **state) {
  (void)state;
  assert_string_equal(aclrtGetSocName(), "Ascend910B3");
  assert_ok(restart_with("BELAY_SOC", " ascend310p3 "));
  assert_string_equal(aclrtGetSocName(), "Ascend310P3");
  assert_int_equal(device_count(), 4);
  assert_ok(aclrtSetDevice(3));
  void *block = new_memory(1 << 20);
  assert_ok(restart_with("ASCEND_RT_VISIBLE_DEVICES", "3, 1,9,0"));
  assert_int_equal(device_count(), 2);
  assert_fails(aclrtSetDevice(2), 107001, "deviceId is 2, but must be from 0 to 1");
  assert_ok(aclrtSetDevice(0));
  assert_int_equal(free_memory_bytes(), 511 << 20);
  assert_ok(aclrtFree(block));
}

static void *expect_device(void *index) {
  (void)index;
  return current_device() == 2 ? NULL : "the thread is not on the default device";
}

static void *expect_no_device(void *index) {
  return expect_device(index) ? NULL : "it has a device";
}

static aclError restart_with_file(const char *text) {
  char path[] = "/tmp/belay-config-XXXXXX";
  const int file = mkstemp(path);
  assert_true(write(file, text, strlen(text)) > 0 && close(file) == 0);
  assert_ok(aclFinalize());
  const aclError error = aclInit(path);
  unlink(path);
  return error;
}

static void test_the_config_file_names_a_default_device(void **state) {
  (void)state;
  assert_ok(aclrtSetDevice(2));
  test_on_threads(1, expect_no_device);
  assert_ok(restart_with_file("{\"defaultDevice\": {\"default_device\" : \"2\"}}"));
  test_on_threads(2, expect_device);
  assert_fails(restart_with_file("{\"default_device\":\"7\"}"), 107001, "is \"7\", but");
  assert_ok(restart_with_file("{}"));
  assert_int_equal(current_device(), -1);
  assert_fails(aclInit("/nonexistent/acl.json"), 100003, "cannot be read");
}

static void test_the_config_file_is_read_as_json(void **state) {
  (void)state;
  static const struct {
    const char *text;
    int32_t device_id;
  } cases[] = {
      {"{\"note\": \"default_device\"}", -1},
      {"{\"note\": {\"default_device\": 1}}", -1},
      {"{\"old\": [{\"default_device\": 1}], \"defaultDevice\": {\"default_device\": 2}}", 2},
      {"{\"defaultDevice\": {\"default\\u005fdevice\": 3e0}}", 3},
      {"{\"note\": \"dump_path\"}", -1},
      {"\xef\xbb\xbf{\r\n\"default_device\": \"1\"\r\n}\r\n", 1},
      {" \n", -1},
  };
  for (size_t i = 0; i < BELAY_COUNT_OF(cases); ++i) {
    assert_ok(restart_with_file(cases[i].text));
    assert_int_equal(current_device(), cases[i].device_id);
  }
  assert_fails(restart_with_file("{\n\"default_device\": 1,\n}"), 100006, "on line 3");
  assert_fails(restart_with_file("[1]"), 100006, "holds [1], but must hold a JSON object");
  assert_fails(restart_with_file("{\"defaultDevice\": 1}"), 100006, "is 1, but must be like");
}

static void test_reset_leaves_everything_usable(void **state) {
  (void)state;
  uint64_t *number = new_memory(8);
  test_poke(number, 0);
  assert_ok(append(stream, LARGE, number, 1));
  assert_ok(aclrtResetDevice(0) | aclrtResetDevice(0) | aclrtResetDevice(3));
  assert_int_equal(test_peek(number), 1);
  assert_int_equal(current_device(), 0);
  assert_ok(append(stream, LARGE, number, 2));
  assert_ok(aclrtDestroyStream(stream));
  assert_int_equal(test_peek(number), 12);
  assert_ok(aclrtFree(number));
}

static void test_a_context_owns_its_streams_and_options(void **state) {
  (void)state;
  aclrtContext primary = NULL;
  aclrtContext own = NULL;
  int64_t value = -1;
  int32_t active = -1;
  assert_ok(aclrtGetCurrentContext(&primary));
  assert_fails(aclrtDestroyContext(primary), 107000, "primary");
  assert_ok(aclrtCreateContext(&own, 1));
  assert_int_equal(current_device(), 1);
  assert_ok(aclrtGetPrimaryCtxState(1, NULL, &active));
  assert_int_equal(active, 0);
  assert_ok(aclrtCtxSetSysParamOpt(ACL_OPT_DETERMINISTIC, 1));
  assert_ok(aclrtCtxGetSysParamOpt(ACL_OPT_DETERMINISTIC, &value));
  assert_int_equal(value, 1);
  aclrtStream inside = new_stream();
  assert_ok(aclrtDestroyContext(own));
  assert_int_equal(current_device(), -1);
  assert_fails(aclrtSynchronizeStream(inside), 107017, "destroyed");
  assert_fails(aclrtSetCurrentContext(own), 107017, "a context that has been destroyed");
  assert_ok(aclrtSetCurrentContext(primary));
  assert_ok(aclrtCtxGetSysParamOpt(ACL_OPT_DETERMINISTIC, &value));
  assert_int_equal(value, 0);
  assert_ok(aclrtSynchronizeStream(stream));
}

// What an error and an informational line leave on `descriptor`, under one setting.
static const char *logged(const char *name, const char *value, int descriptor) {
  static char text[1024];
  assert_ok(restart_with(name, value));
  FILE *file = tmpfile();
  (void)fflush(stdout);
  const int saved = dup(descriptor);
  dup2(fileno(file), descriptor);
  (void)aclrtSetDevice(9);
  ACL_APP_LOG(ACL_INFO, "step %d", 7);
  dup2(saved, descriptor);
  close(saved);
  rewind(file);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  (void)fclose(file);
  return text;
}

static void test_the_log_follows_its_settings(void **state) {
  (void)state;
  assert_string_equal(logged("ASCEND_GLOBAL_LOG_LEVEL", "", 2), "");
  assert_non_null(strstr(logged("ASCEND_GLOBAL_LOG_LEVEL", "1", 2), "logged: step 7\n"));
  const char *text = logged("ASCEND_SLOG_PRINT_TO_STDOUT", "1", 1);
  assert_true(strstr(text, "[ERROR]") && strstr(text, "aclrtSetDevice: deviceId is 9"));
  assert_null(strstr(text, "step"));
}

static void test_small_queries(void **state) {
  (void)state;
  aclCANNPackageVersion version;
  int32_t answer = -1;
  assert_ok(aclsysGetCANNVersion(ACL_PKG_NAME_CANN, &version));
  assert_string_equal(version.version, "9.1.0");
  assert_int_equal(sizeof version, 512);
  assert_ok(aclGetCannAttribute(ACL_CANN_ATTR_INF_NAN, &answer));
  assert_int_equal(answer, 1);
  assert_true(aclDataTypeSize(ACL_BF16) == 2 && aclDataTypeSize(ACL_COMPLEX128) == 16);
  assert_true(aclDataTypeSize(ACL_INT4) == 1 && aclDataTypeSize(ACL_DT_UNDEFINED) == 0);
  assert_true(aclFloatToFloat16(-2.5F) == 0xc100 && aclFloat16ToFloat(0x7c00) == INFINITY);
  assert_ok(aclrtDeviceEnablePeerAccess(0, 0) | aclrtDeviceEnablePeerAccess(0, 0));
  assert_fails(aclrtDeviceCanAccessPeer(&answer, 0, 4), 107001, "peerDeviceId is 4");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      runtime_test(test_finalize_ends_streams_and_init_starts_afresh),
      runtime_test(test_wrong_settings_are_named),
      runtime_test(test_settings_choose_the_chip_and_the_devices),
      runtime_test(test_the_config_file_names_a_default_device),
      runtime_test(test_the_config_file_is_read_as_json),
      runtime_test(test_reset_leaves_everything_usable),
      runtime_test(test_a_context_owns_its_streams_and_options),
      runtime_test(test_the_log_follows_its_settings),
      runtime_test(test_small_queries),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
