"""A Django view under ASGI. It never names tpool."""

import os
import threading

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.db import connection
from django.http import JsonResponse
from django.urls import path
from support import is_on_tpool


def note_thread(get_response):
    def middleware(request):
        request.thread = threading.current_thread()
        return get_response(request)

    return middleware


def double(request, number):
    with connection.cursor() as cursor:
        (doubled,) = cursor.execute("select 2 * %s", [number]).fetchone()
    same = request.thread is threading.current_thread()
    return JsonResponse({"doubled": doubled, "on_tpool": is_on_tpool(), "one_thread": same})


urlpatterns = [path("<int:number>", double)]
settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["DATABASE"]}},
    MIDDLEWARE=[f"{__name__}.note_thread"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="only for this test",
)
app = get_asgi_application()
