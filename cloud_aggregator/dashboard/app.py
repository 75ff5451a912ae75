"""Puts the dashboard together, and guards every request to it."""

from collections.abc import Awaitable, Callable

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from cloud_aggregator.dashboard import api, login, pages
from cloud_aggregator.dashboard.context import Fleet, render
from cloud_aggregator.fleet.database import DatabaseFault
from cloud_aggregator.fleet.metrics import metrics_of
from foreglance import __version__
from foreglance.errors import InputError
from foreglance.pages import names_loopback

MOST_BODY_BYTES = 4096
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def new_app(fleet: Fleet, local_only: bool = True, with_pages: bool = True) -> FastAPI:
    app = FastAPI(title="Foreglance", version=__version__, openapi_url=None)
    app.state.fleet, app.state.attempts = fleet, login.Attempts()

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        content = metrics_of(fleet.db.for_thread(), fleet.faults)
        return Response(content, media_type=CONTENT_TYPE_LATEST)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        if not (with_pages or request.url.path == "/metrics"):
            refusal: str | None = "Off loopback, the dashboard needs `serve --page-certificate`."
        else:
            refusal = _refusal(request, local_only)
        response = PlainTextResponse(refusal, 403) if refusal else await answer(request)
        response.headers.update(_HEADERS)
        return response

    signed_in = [Depends(login.require_account)]
    app.get("/api/openapi.json", dependencies=signed_in, include_in_schema=False)(app.openapi)
    app.include_router(api.router, prefix="/api", dependencies=signed_in)
    app.include_router(pages.router, dependencies=signed_in, include_in_schema=False)
    app.include_router(login.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[(str(__package__), "static")]))
    for kind in (InputError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    return app


def _refusal(request: Request, local_only: bool) -> str | None:
    headers = request.headers
    if local_only and not names_loopback(headers.get("host", "")):
        return "Open the dashboard at 127.0.0.1 or localhost."
    if request.method in ("GET", "HEAD"):
        return None
    # The cookie's SameSite does not tell this port from another on the same host.
    if site := headers.get("sec-fetch-site"):
        is_ours = site == "same-origin"
    else:
        origin = headers.get("origin")
        is_ours = origin is None or origin.partition("://")[2] == headers.get("host")
    if not is_ours:
        return "Another site may not change anything here."
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
        return f"A request must state its length, of at most {MOST_BODY_BYTES} bytes."
    return None


def _explain(request: Request, error: Exception) -> Response:
    code, text, headers = 400, str(error), None
    if isinstance(error, HTTPException):
        code, text, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        text = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    elif isinstance(error, DatabaseFault):  # perhaps before a login, so without its address
        code, text = 503, text.replace(request.app.state.fleet.db.name, "The database")
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": text}, code, headers)
    if code == 401:
        return RedirectResponse(login.page_for(request), 303)
    return render(request, "error", code, message=text)
