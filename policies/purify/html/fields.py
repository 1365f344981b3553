"""Describe a form and its fields with what an agent needs to fill them in."""

from __future__ import annotations

from selectolax.lexbor import LexborNode

from .bounds import SELECT

FIELDS = frozenset(("input", SELECT, "textarea", "button"))
_ATTRIBUTES = ("type", "name", "value", "placeholder", "aria-label")
_FLAGS = ("checked", "disabled", "required")


def described(node: LexborNode, tag: str) -> str:
    if tag == "form":
        return _bracketed(tag, node, ("action", "method"))
    if tag == SELECT:
        options = " | ".join(map(_option, node.css("option")))
        return _bracketed("select", node, _ATTRIBUTES, options)
    text = " ".join(node.text().split())
    if tag == "button":
        label = text or node.attributes.get("aria-label") or ""
        return _bracketed(tag, node, ("name", "value"), label) if label else ""
    return _bracketed(tag, node, _ATTRIBUTES, text)


def _option(node: LexborNode) -> str:
    label, attributes = " ".join(node.text().split()), node.attributes
    value = attributes.get("value")
    text = f"{value}={label}" if value and value != label else label
    return text + " (selected)" * ("selected" in attributes)


def _bracketed(tag: str, node: LexborNode, keys: tuple[str, ...], text: str = "") -> str:
    attributes = node.attributes
    words = [tag, *(f'{key}="{value}"' for key in keys if (value := attributes.get(key)))]
    words += (flag for flag in _FLAGS if flag in attributes)
    return f"[{' '.join(words)}{f': {text}' if text else ''}]"
