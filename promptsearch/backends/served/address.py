"""Where a server is, and which of its models is meant."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

from promptsearch.errors import ModelError


@dataclass(frozen=True)
class Address:
    url: str
    model: str
    api_version: str = ""
    """Azure's. No other query is taken, since it could be a key."""

    @classmethod
    def parse(cls, text: str) -> "Address":
        """
        >>> Address.parse("http://localhost:8000#org/name")
        Address(url='http://localhost:8000/v1', model='org/name', api_version='')
        """
        # The address is not quoted, since it may hold a secret.
        if origin(text) is None:
            raise ModelError("The server's address is not a URL. Write it as http://HOST:PORT/v1#MODEL.")
        parts = urlsplit(text)
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        if "@" in parts.netloc or query.keys() - {"api-version"}:
            raise ModelError(
                "A server's address is saved with the run, so it may hold no password, and no query but "
                "api-version. Put the key in OPENAI_API_KEY, and the address in OPENAI_BASE_URL too."
            )
        url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/') or '/v1'}"
        return cls(url, unquote(parts.fragment), query.get("api-version", ""))

    def of(self, model: str) -> str:
        return f"{self.url}{f'?api-version={self.api_version}' * bool(self.api_version)}#{model}"


def origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname and url.isprintable() else None
