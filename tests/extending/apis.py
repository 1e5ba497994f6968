"""Stand-ins for the APIs that third-party skills call, under their real names and over HTTPS.

They sit behind a loopback proxy, which LocalGem uses as it would the computer's own.
`python -m tests.extending.apis` serves them for a trial by hand.
"""

import asyncio
import base64
import io
import json
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import trustme
from aiohttp import web
from PIL import Image

from tests.standins.server import LoopbackServer

KEY, TOKEN = "Zq81-first/key+of=mine", "Xw72-second-key-of-mine"
BEARER = {"authorization": f"Bearer {KEY}"}
Image.new("RGB", (8, 8), "red").save(_picture := io.BytesIO(), "PNG")
PICTURE = _picture.getvalue()
CODED = base64.b64encode(PICTURE).decode()
PAGE = {"totalCount": 1, "pageInfo": {"hasNextPage": False}}
REPOSITORY = {
    "hasIssuesEnabled": True,
    "issue": {"__typename": "Issue", "id": "I_42", "number": 42, "state": "OPEN"},
    "issues": PAGE | {"nodes": [{"number": 7, "title": "It leaks"}]},
    "pullRequests": PAGE | {"nodes": [{"number": 8, "title": "Mend the leak"}]},
}
# For each host, what a request must be signed with in its headers, query or form.
SIGNED = {
    "api.trello.com": {"key": KEY, "token": TOKEN},
    "api.notion.com": BEARER,
    "api.openai.com": BEARER,
    "api.github.com": {"authorization": f"token {KEY}"},
    "api.airtable.com": BEARER,
    "api.linear.app": {"authorization": KEY},
    "api.nal.usda.gov": {"api_key": KEY},
    "api.imgflip.com": {"username": "ada", "password": KEY},
    "generativelanguage.googleapis.com": {"x-goog-api-key": KEY},
}


def _graphql(**fields):
    """Answers with the first of these that the request names."""
    return lambda got: {"data": next({k: v} for k, v in fields.items() if k.encode() in got.body)}


ANSWERS = {
    "GET wttr.in/London": "London: +11°C".encode(),
    "GET api.trello.com/1/members/me/boards": [{"name": "Home", "id": "5f1b0a"}],
    "GET api.trello.com/1/boards/5f1b0a/lists": [{"name": "To do", "id": "77c3d9"}],
    "POST api.trello.com/1/cards": {"id": "9e44aa"},
    "GET api.notion.com/v1/users/me": {"name": "Ada"},
    "POST api.notion.com/v1/search": {"results": [{"id": "roadmap-1"}]},
    "POST api.notion.com/v1/pages": {"id": "page-2"},
    "GET api.airtable.com/v0/meta/bases": {"bases": [{"id": "app1", "name": "Home"}]},
    "GET api.airtable.com/v0/app1/Tasks": {"records": [{"fields": {"Name": "Paint the door"}}]},
    "POST api.airtable.com/v0/app1/Tasks": {"id": "rec2"},
    "POST api.linear.app/graphql": _graphql(
        issueCreate={"success": True, "issue": {"identifier": "ENG-2"}},
        issues={"nodes": [{"identifier": "ENG-1"}]},
    ),
    "GET api.nal.usda.gov/fdc/v1/foods/search": {
        "foods": [{"foodNutrients": [{"nutrientName": "Energy", "value": 389}]}]
    },
    "GET wger.de/api/v2/exercise/search/": {"suggestions": [{"data": {"name": "Front Squats"}}]},
    "POST api.openai.com/v1/audio/transcriptions": {"text": "Buy milk."},
    "POST api.openai.com/v1/images/generations": {"data": [{"b64_json": CODED}]},
    "POST api.github.com/graphql": _graphql(
        addComment={"commentEdge": {"node": {"url": "https://github.com/ada/tap/issues/42"}}},
        closeIssue={"issue": {"id": "I_42"}},
        repository=REPOSITORY,
    ),
    "GET i.imgflip.com/30b1gx.jpg": PICTURE,
    "POST api.imgflip.com/caption_image": {"success": True, "data": {"url": "/made.jpg"}},
    "POST generativelanguage.googleapis.com/v1/models/gemini-3-pro-image-preview:generateContent": {
        "candidates": [
            {"content": {"parts": [{"inlineData": {"mimeType": "image/png", "data": CODED}}]}}
        ]
    },
    "GET clawhub.ai/api/v1/search": {"results": [{"slug": "pg-backup", "score": 1}]},
}


@dataclass
class Got:
    route: str
    query: dict
    headers: dict
    body: bytes


class Apis(LoopbackServer):
    def __init__(self, folder):
        super().__init__()
        self.answers, self.got, self.reached = dict(ANSWERS), [], set()
        self._authority, self._trusted = trustme.CA(), folder / "authority.pem"
        self._authority.cert_pem.write_to_path(self._trusted)

    async def __aenter__(self):
        await super().__aenter__()
        self._proxy = await asyncio.start_server(self._tunnel, "127.0.0.1", 0)
        self.environment = {
            "https_proxy": f"http://127.0.0.1:{self._proxy.sockets[0].getsockname()[1]}",
            "SSL_CERT_FILE": str(self._trusted),
        }
        return self

    async def __aexit__(self, *_):
        self._proxy.close()
        await super().__aexit__()

    async def handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        route = f"{request.method} {request.host}{request.path}"
        self.got.append(got := Got(route, dict(request.query), headers, await request.read()))
        form = await request.post() if "urlencoded" in request.content_type else {}
        if not SIGNED.get(request.host, {}).items() <= {**headers, **got.query, **form}.items():
            return web.Response(status=401)
        answer = self.answers.get(route, web.Response(status=404))
        answer = answer(got) if callable(answer) else answer
        if isinstance(answer, web.Response):
            return answer
        if isinstance(answer, bytes):
            return web.Response(body=answer)
        return web.Response(text=json.dumps(answer), content_type="application/json")

    async def _tunnel(self, reader, writer):
        with suppress(OSError, EOFError):
            host = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().rpartition(":")[0]
            self.reached.add(host)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._authority.issue_cert(host).configure_cert(context)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await writer.start_tls(context)
            answers, requests = await asyncio.open_connection("127.0.0.1", self.port)
            await asyncio.gather(_pour(reader, requests), _pour(answers, writer))
        writer.close()


async def _pour(source, sink):
    with suppress(OSError):
        while chunk := await source.read(65536):
            sink.write(chunk)
    sink.close()


async def main():
    with TemporaryDirectory() as folder:
        async with Apis(Path(folder)) as apis:
            print("Start LocalGem with", *(f"{k}={v}" for k, v in apis.environment.items()))
            print(
                f"The first key that a skill asks for is {KEY} and the second {TOKEN}", flush=True
            )
            while True:
                await asyncio.sleep(0.5)
                while apis.got:
                    print(apis.got.pop(0), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
