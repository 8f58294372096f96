"""gRPC and Tornado servers that hand their requests to a pool."""

import asyncio
import threading

import pytest
from support import PATIENCE


def test_a_grpc_server_handles_calls_side_by_side(make_pool):
    grpc = pytest.importorskip("grpc")
    pool, all_inside = make_pool(4, "grpc"), threading.Barrier(4)

    def shout(request, context):
        all_inside.wait(PATIENCE)
        return request.upper()

    methods = {"Shout": grpc.unary_unary_rpc_method_handler(shout)}
    server = grpc.server(pool, [grpc.method_handlers_generic_handler("Echo", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.unary_unary("/Echo/Shout")
            replies = [call.future(b"call %d" % n, timeout=PATIENCE) for n in range(4)]
            assert [reply.result() for reply in replies] == [b"CALL %d" % n for n in range(4)]
    finally:
        server.stop(None).wait()
    pool.shutdown()
    assert pool.stats().succeeded == 4


def test_tornado_runs_a_handlers_method_on_the_pool(make_pool):
    tornado = pytest.importorskip("tornado")

    class Handler(tornado.web.RequestHandler):
        executor = make_pool(1, "web")

        @tornado.concurrent.run_on_executor
        def look_up(self, key):
            if key == "missing":
                raise tornado.web.HTTPError(404)
            return f"{key} on {threading.current_thread().name}"

        async def get(self, key):
            self.write(await self.look_up(key))

    async def fetch(*keys):
        (socket,) = tornado.netutil.bind_sockets(0, "127.0.0.1")
        server = tornado.httpserver.HTTPServer(tornado.web.Application([("/(.*)", Handler)]))
        server.add_socket(socket)
        client = tornado.httpclient.AsyncHTTPClient()
        urls = [f"http://127.0.0.1:{socket.getsockname()[1]}/{key}" for key in keys]
        try:
            return await asyncio.gather(*(client.fetch(url, raise_error=False) for url in urls))
        finally:
            client.close()
            server.stop()
            await server.close_all_connections()

    found, missing = asyncio.run(fetch("key", "missing"))
    assert (found.body, missing.code) == (b"key on web_0", 404)
