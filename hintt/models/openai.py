"""Any server with OpenAI's chat interface, such as vLLM, llama.cpp or `transformers serve`."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from hintt.errors import BadReplyError, HinttError
from hintt.interfaces import Llm
from hintt.settings import Options

_LOCAL = "http://127.0.0.1:8000/v1"


class OpenAiOptions(Options):
    model: str = "Qwen/Qwen3.6-27B"
    """The server's name for it."""
    url: Annotated[str | None, Field(exclude=True)] = None
    """Without one, port 8000 of this machine; stage 6 starts a server. HINTT_API_KEY is its key."""
    parallel: Annotated[int, Field(ge=1, le=256, exclude=True)] = 8
    """Requests under way at once."""
    timeout: Annotated[float, Field(gt=0, exclude=True)] = 300
    """Seconds for one request."""
    retries: Annotated[int, Field(ge=0, le=10, exclude=True)] = 3
    """For a server that is down, slow or busy."""
    no_thinking: bool = True
    """Asks the chat template not to think. Some hosted services refuse that field."""

    @field_validator("url")
    @classmethod
    def _plain(cls, url: str | None) -> str | None:
        parts = urlsplit(url or _LOCAL)
        if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
            raise ValueError("give http(s)://HOST:PORT/v1, and put any key in HINTT_API_KEY")
        return url


class OpenAi(Llm):
    """An OpenAI-compatible server. Text goes to no other machine unless `url` names one."""

    Options = OpenAiOptions

    def __init__(self, options: OpenAiOptions) -> None:
        self.options, self.parallel, self.url = options, options.parallel, options.url or _LOCAL
        self._key = os.environ.get("HINTT_API_KEY", "").strip()

    @cached_property
    def _client(self) -> Any:
        import openai

        # A proxy from the environment would take a local server's traffic off the machine.
        local = urlsplit(self.url).hostname in ("127.0.0.1", "localhost", "::1")
        return openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            timeout=self.options.timeout,
            max_retries=self.options.retries,
            http_client=openai.DefaultHttpxClient(trust_env=not local, follow_redirects=False),
        )

    def check(self) -> None:
        import openai

        try:
            self._client.models.list()
        except openai.APIConnectionError, openai.AuthenticationError:
            raise HinttError(f"the LLM server at {self.url} is down, or refuses the key") from None
        except openai.OpenAIError, ValueError, AttributeError:
            pass  # Not every server lists its models.

    def reply(
        self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any], max_tokens: int
    ) -> str:
        import openai

        quiet = {"chat_template_kwargs": {"enable_thinking": False}}
        try:
            choice = self._client.chat.completions.create(
                model=self.options.model,
                messages=messages,
                temperature=0,
                max_tokens=max_tokens,
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "schema": schema},
                },
                extra_body=quiet if self.options.no_thinking else None,
            ).choices[0]
            ending, content = choice.finish_reason, choice.message.content
        except (
            openai.APIResponseValidationError,
            ValueError,
            TypeError,
            AttributeError,
            LookupError,
        ):
            raise BadReplyError("it is not a chat completion") from None
        except openai.OpenAIError as error:
            said = str(error).replace(self._key, "[key]") if self._key else str(error)
            raise HinttError(f"the LLM server at {self.url}: {said[:300]}") from None
        if ending == "length":
            raise BadReplyError("it is too long")
        return str(content or "").replace(self._key or "\0", "[key]")
