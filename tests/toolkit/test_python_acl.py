"""The Python module `acl` of an installed toolkit."""

import sys
import textwrap
import unittest

from installed import BUILD, SANITIZE, InstalledTest

PROLOGUE = """
import acl, struct
def ok(result):
    *values, code = result if isinstance(result, tuple) else (result,)
    assert code == 0, acl.get_recent_err_msg()
    return values[0] if len(values) == 1 else values
ok(acl.init()), ok(acl.rt.set_device(0))
stream = ok(acl.rt.create_stream())
"""
EPILOGUE = "\nok(acl.rt.destroy_stream(stream)), ok(acl.rt.reset_device(0)), ok(acl.finalize())"


@unittest.skipIf(SANITIZE, "Python cannot load a library that was built with a sanitizer")
@unittest.skipIf((BUILD / "cross").exists(), "Python cannot load a library for another processor")
class PythonAcl(InstalledTest):
    def script(self, text, *options):
        code = PROLOGUE + textwrap.dedent(text) + EPILOGUE
        command = (self.belay, "run", *options, "--", sys.executable, "-B", "-c", code)
        return self.output(*command).splitlines()

    def test_bytes_go_to_the_device_and_back(self):
        lines = self.script(
            """
            data = b"to the device"
            device, host = ok(acl.rt.malloc(13, 0)), ok(acl.rt.malloc_host(13))
            ok(acl.rt.memcpy(device, 13, acl.util.bytes_to_ptr(data), 13, 1))
            ok(acl.rt.memset_async(device, 13, ord("x"), 2, stream))
            ok(acl.rt.memcpy_async(host, 13, device, 13, 2, stream))
            event = ok(acl.rt.create_event())
            ok(acl.rt.record_event(event, stream)), ok(acl.rt.synchronize_event(event))
            print(acl.util.ptr_to_bytes(host, 13), ok(acl.rt.query_event_status(event)))
            free, total = ok(acl.rt.get_mem_info(1))
            print(acl.get_soc_name(), 0 < free <= total, acl.rt.get_device())
            ok(acl.rt.destroy_event(event)), ok(acl.rt.free(device)), ok(acl.rt.free_host(host))
            """,
            "--check",
        )
        self.assertEqual(lines, ["b'xx the device' 1", "Ascend910B3 True (0, 0)"])

    def test_an_operator_runs_by_its_type(self):
        lines = self.script("""
            desc = acl.create_tensor_desc(0, [2, 1], 2)
            print(acl.get_tensor_desc_size(desc), acl.get_tensor_desc_dim_v2(desc, 0))
            blocks = [ok(acl.rt.malloc(8, 0)) for _ in range(2)]
            x, y = [acl.create_data_buffer(block, 8) for block in blocks]
            data, result = struct.pack("2f", 1.5, -2), bytes(8)
            ok(acl.rt.memcpy(blocks[0], 8, acl.util.bytes_to_ptr(data), 8, 1))
            attr = acl.op.create_attr()
            ok(acl.op.execute_v2("Identity", [desc], [x], [desc], [y], attr, stream))
            ok(acl.rt.synchronize_stream(stream))
            ok(acl.rt.memcpy(acl.util.bytes_to_ptr(result), 8, blocks[1], 8, 2))
            print(struct.unpack("2f", result))
        """)
        self.assertEqual(lines, ["8 (2, 0)", "(1.5, -2.0)"])

    def test_a_callback_runs_on_the_subscribed_thread(self):
        lines = self.script("""
            import threading
            def serve(arguments):
                ok(acl.rt.set_context(arguments[0]))
                subscribed.wait()
                ok(acl.rt.process_report(-1))
            subscribed = threading.Event()
            thread = ok(acl.util.start_thread(serve, [ok(acl.rt.get_context())]))
            ok(acl.rt.subscribe_report(thread, stream))
            subscribed.set()
            report = lambda arguments: print(arguments, threading.get_ident() == thread)
            ok(acl.rt.launch_callback(report, [1, "two"], 1, stream))
            ok(acl.rt.synchronize_stream(stream))
            ok(acl.rt.unsubscribe_report(thread, stream)), ok(acl.util.stop_thread(thread))
        """)
        self.assertEqual(lines, ["[1, 'two'] True"])

    def test_bad_arguments_are_named(self):
        lines = self.script("""
            for arguments in ((-1, 0), (8, "huge"), (8,)):
                try:
                    acl.rt.malloc(*arguments)
                except (TypeError, OverflowError) as error:
                    print(error)
            print(acl.rt.set_device(99), acl.get_recent_err_msg())
        """)
        expected = ["argument 1 is -1", "argument 2 is 'huge'", "takes 2 arguments", "^107001 .*99"]
        self.assertEqual(len(lines), len(expected))
        for line, pattern in zip(lines, expected):
            self.assertRegex(line, pattern)
