"""The same questions for the release and for today's code, through the documented names alone.

`python ask.py load` and `python ask.py pyfunc` print what a project's registered versions answer.
"""

import json
import sys

import pandas as pd
from labels.scripted import reply

import citydesk

URIS = ["models:/citydesk@champion", "models:/citydesk@paper", "models:/citydesk/1"]
CONTEXT = {"region": "Auburn", "device": "mobile", "referrer": "search.example"}
HISTORY = ["a150", "a160", "a165"]
REGULAR, ERASED = "regular", "erased"  # readers


def listed(answer):
    return {"article_id": list(answer["article_id"]), "score": list(map(float, answer["score"]))}


def without_readers(model):
    return {
        "newcomer": listed(model.recommend()),
        "history": listed(model.recommend(history=HISTORY)),
        "context": listed(model.recommend(history=HISTORY, context=CONTEXT)),
        "reading": listed(model.recommend(reading=HISTORY[-1], locality="local", k=5)),
    }


def through_load(uri):
    model = citydesk.load(uri)
    readers = {name: listed(model.recommend(name, context=CONTEXT)) for name in (REGULAR, ERASED)}
    return without_readers(model) | readers


def through_pyfunc(uri):
    import mlflow

    rows = {"history": {"history": HISTORY, "k": 10}, "context": {"history": HISTORY, **CONTEXT}}
    answers = mlflow.pyfunc.load_model(uri).predict(pd.DataFrame(rows.values()))
    return dict(zip(rows, map(listed, answers.to_dict("records")), strict=True))


def refuse_the_unclear(request):
    """A script for the LLM server, which leaves some articles to the classifier."""
    return reply("", refusal="No.") if "Unclear" in request["messages"][-1]["content"] else None


def labels_of(articles):
    return articles[["article_id", "locality", "locality_source"]].to_numpy().tolist()


if __name__ == "__main__":
    ask = {"load": through_load, "pyfunc": through_pyfunc}[sys.argv[1]]
    print(json.dumps({uri: ask(uri) for uri in URIS}))
