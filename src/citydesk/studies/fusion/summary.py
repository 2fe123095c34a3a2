"""The study as a page, with the paper's figures beside ours."""

from citydesk.studies.markdown import figures, intervals, page, table
from citydesk.studies.study import StudyResults, verdicts

PROTOCOLS = {
    "last_click": "Each reader's last click, against the whole catalogue. "
    "Training sees other readers' future.",
    "time_split": "One cut in time, with frozen models, against the whole catalogue.",
    "sampled": "Each reader's last click, against sampled articles. "
    "Training sees other readers' future.",
}
# HR@10, HR@20 and HR@50 in "A Hybrid Recommendation Framework for Enhancing User Engagement in
# Local News" (2025), tables 1 and 2.
PAPER_SYNTHETIC = {
    "sknn_global": (0.168, 0.288, 0.432),
    "sasrec_global": (0.218, 0.349, 0.660),
    "sknn_mean_rank": (0.124, 0.236, 0.543),
    "sknn_mlp": (0.142, 0.275, 0.614),
    "sasrec_mean_rank": (0.158, 0.281, 0.622),
    "sasrec_mlp": (0.322, 0.454, 0.737),
}
PAPER_EBNERD = {"sasrec_global": (0.420, 0.552, 0.783), "sasrec_mlp": (0.508, 0.655, 0.840)}


def summary(study: StudyResults) -> str:
    parts = [
        "The paper's figures were measured on other data, under a protocol that it does not state. "
        "Intervals are 95%, over readers. Each segment's expert has a row in the CSV file."
    ]
    for protocol, rows in study.results.query("kind != 'expert'").groupby("protocol", sort=False):
        tests = study.comparisons[study.comparisons["protocol"] == protocol]
        results = {
            "model": rows["model"],
            "HR@10 / 20 / 50": figures(rows[["hr_at_10", "hr_at_20", "hr_at_50"]].to_numpy()),
            "MRR@10": rows["mrr_at_10"],
            "NDCG@10": rows["ndcg_at_10"],
            "coverage": rows["coverage"],
            "HR@10 over sasrec_global": intervals(rows, "hr_at_10_difference"),
            "paper: its synthetic log": figures(map(PAPER_SYNTHETIC.get, rows["model"])),
            "paper: EB-NeRD": figures(map(PAPER_EBNERD.get, rows["model"])),
        }
        comparisons = {
            "comparison": tests["question"],
            **tests[["model", "against"]],
            "difference in HR@10": intervals(tests),
            "corrected p": tests["p_corrected"],
            "verdict": verdicts(tests, "better", "worse"),
        }
        about = f"{PROTOCOLS[protocol]} {rows['questions'].iloc[0]:,} questions."
        parts += [f"## Protocol: {protocol}", about, table(results), table(comparisons)]
    return page("The fusion study (2025 paper)", study.notes, parts)
