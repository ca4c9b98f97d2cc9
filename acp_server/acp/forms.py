"""Converts an open question to an ACP elicitation form, and reads the answer."""

from typing import Any

from acp_server.acp.rpc import Json
from acp_server.core.questions import IN_WORDS, SKIP, Answer, Question, Unanswered


def form(question: Question) -> Json:
    words = {"type": "string", "title": "Or in your own words" if question.choices else "Answer"}
    labels = [choice.label for choice in question.choices]
    choice = {"choice": {"type": "string", "title": "Answer", "enum": labels}} if labels else {}
    return {
        "mode": "form",
        "toolCallId": question.about.id,
        "message": question.about.text or question.about.title,
        "requestedSchema": {"type": "object", "properties": choice | {"answer": words}},
    }


def form_answer(question: Question, result: Any) -> Answer | Unanswered:
    match result:
        case {"action": "decline"}:
            return Answer(SKIP)
        case {"action": "accept", "content": dict(content)}:
            picked = (each for each in question.choices if each.label == content.get("choice"))
            words = content.get("answer")
            return Answer(next(picked, IN_WORDS), feedback=words if isinstance(words, str) else "")
    return Unanswered("the form was dismissed")
