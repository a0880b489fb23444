"""Getting an answer of a given form from an LLM, in a bounded number of tries."""

import re
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, ValidationError

from hintt.errors import BadReplyError, HinttError
from hintt.interfaces import Llm

_FAILURES_IN_A_ROW = 3


class Asker:
    def __init__(self, llm: Llm, attempts: int = 3) -> None:
        self.llm, self.attempts = llm, attempts
        self._failures: list[HinttError] = []

    def ask[Form: BaseModel](
        self, messages: Sequence[Mapping[str, str]], form: type[Form], max_tokens: int
    ) -> Form:
        if len(failures := self._failures) >= _FAILURES_IN_A_ROW * self.llm.parallel:
            raise HinttError(str(failures[-1]))  # The server is gone, and asking only takes time.
        complaint: list[dict[str, str]] = []
        for _ in range(self.attempts):
            reply = "..."
            try:
                reply = self.llm.reply(
                    [*messages, *complaint], form.model_json_schema(), max_tokens
                )
                self._failures = []
                bare = re.sub(r"^```\w*|```$", "", reply.rpartition("</think>")[2].strip())
                return form.model_validate_json(bare)
            except ValidationError as error:
                problem = error.errors()[0]["msg"]
            except BadReplyError as error:
                problem = str(error)
            except HinttError as error:
                self._failures.append(error)
                raise
            # It would give the same answer to the same question.
            complaint += [
                {"role": "assistant", "content": reply[:200]},
                {"role": "user", "content": f"That is unusable ({problem}). Give only the JSON."},
            ]
        raise HinttError(f"the LLM gave no usable answer in {self.attempts} tries ({problem})")
