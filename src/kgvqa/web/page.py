"""The page's parts, and what each does. It keeps nothing between requests, so users cannot see each other's."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path

import gradio as gr

from kgvqa.api import Client
from kgvqa.errors import InputError, KgvqaError
from kgvqa.pages import explanation, render
from kgvqa.workspace import READER

SOURCE = "web"
ROWS_SHOWN = 500
EXAMPLE_QUERY = (
    "MATCH (h:Concept)-[r]->(t:Concept {name: 'kitchen'})\nRETURN h.name AS concept, type(r) AS relation\nLIMIT 20"
)


def _message(text: str, *, failed: bool = False) -> str:
    return render("message.html", text=text, failed=failed)


def _reporting(action: Callable[..., str]) -> Callable[..., str]:
    """Gradio's own pop-ups would read a message, and the user's text in it, as HTML."""

    @wraps(action)
    def reported(*values: object) -> str:
        try:
            return action(*values)
        except KgvqaError as error:
            return _message(str(error), failed=True)

    return reported


def _table(columns: list[str], rows: list[list[object]]) -> str:
    return render("table.html", columns=columns, rows=rows[:ROWS_SHOWN], total=len(rows))


def build_page(client: Client) -> gr.Blocks:
    with gr.Blocks(title="kgvqa", analytics_enabled=False, delete_cache=(3600, 86400)) as page:
        gr.HTML("<h1>kgvqa</h1><p>Ask about a photo, and see the facts behind the answer.</p>", padding=False)
        with gr.Tab("Ask"):
            model = _ask_tab(client)
        with gr.Tab("Browse"):
            _browse_tab(client)
        with gr.Tab("Cypher"):
            _cypher_tab(client)
        # Not queued: a click that comes as this event's stream closes would never get its result.
        page.load(lambda: gr.Dropdown(choices=[READER, *client.runs()]), outputs=model, queue=False)
    built: gr.Blocks = page
    return built


def _ask_tab(client: Client) -> gr.Dropdown:
    @_reporting
    def ask(photo: str | None, question: str, run: str) -> str:
        if not photo:
            raise InputError("Drop a photo first.")
        return explanation.card(client.ask(Path(photo), question, run))

    @_reporting
    def add(head: str, relation: str, tail: str) -> str:
        added = client.add_facts([(head, relation, tail)], SOURCE)
        return _message("Added the fact. Ask again to see what it changes." if added else "That fact is there already.")

    @_reporting
    def remove(head: str, relation: str, tail: str) -> str:
        count = client.forget_fact(head, relation, tail)
        return _message("Removed the fact." if count == 1 else f"Removed the fact, which {count} sources asserted.")

    with gr.Row():
        with gr.Column(scale=1, min_width=340):
            photo = gr.Image(
                label="Photo", type="filepath", image_mode=None, sources=["upload"], height=230, buttons=[]
            )
            question = gr.Textbox(label="Question", placeholder="What is this used for?", max_lines=1)
            model = gr.Dropdown(
                [READER, *client.runs()], value=READER, label="Model", info="The reader needs no training."
            )
            button = gr.Button("Ask", variant="primary")
        with gr.Column(scale=3):
            waiting = _message("The answer appears here. The first takes longer, while the models load.")
            answer = gr.HTML(waiting, min_height=120, padding=False)
    with gr.Accordion("Add or remove a fact", open=False):
        with gr.Row(equal_height=True):
            examples = {"Head": "espresso cup", "Relation": "MadeBy", "Tail": "Acme"}
            triple = [gr.Textbox(label=label, placeholder=example, max_lines=1) for label, example in examples.items()]
            with gr.Column(scale=0, min_width=120):
                edits = {add: gr.Button("Add", size="md"), remove: gr.Button("Remove", size="md")}
        edited = gr.HTML(padding=False)
    gr.on([button.click, question.submit], ask, [photo, question, model], answer, api_name="ask")
    for action, its_button in edits.items():
        its_button.click(action, triple, edited)
    return model


def _browse_tab(client: Client) -> None:
    @_reporting
    def browse(concept: str) -> str:
        if not (facts := client.facts(concept)):
            return _message(f"The graph has no facts about {concept!r}.")
        rows: list[list[object]] = [[*fact.triple, f"{fact.weight:g}", fact.text, fact.source] for fact in facts]
        return _table(["head", "relation", "tail", "weight", "text", "source"], rows)

    concept = gr.Textbox(label="Concept", placeholder="umbrella", max_lines=1)
    gr.on([gr.Button("Show its facts", variant="primary").click, concept.submit], browse, concept, gr.HTML())


def _cypher_tab(client: Client) -> None:
    @_reporting
    def query(cypher: str) -> str:
        found = client.query(cypher)
        return _table(list(found.columns), found.astype(object).where(found.notna(), None).to_numpy().tolist())

    cypher = gr.Textbox(EXAMPLE_QUERY, label="Read-only Cypher", lines=4)
    gr.Button("Run", variant="primary").click(query, cypher, gr.HTML())
