"""Claims against model-labelled documents written for these tests, and against the corpus where it is present."""

import json
from pathlib import Path

import pytest

from sciverify.claims import Cell, Claim, check_claim, parse_document, read_document, score_findings
from sciverify.data.errors import ReadError, TaskError

CORPUS = Path(__file__).parents[3] / "shared" / "corpus" / "claims"
MARKDOWN = r"""
# Results

The pilot reached 4.2 km in 2021, and the sample had 1,250 stars.

Table 1: Cost.

| Model | Size | Tokens (millions) | Speed (tokens/s) | Error ($\times 10^{-3}$) | Score | Time, min | Cases (%) | p |
|---|---|---|---|---|---|---|---|---|
| **Small** | 125M | 3.2 | 1,840 | $4.5 \pm 0.2$ | 71.3* | 312 | 12 (4.1%) | <0.001 |
| Large | 1.3B | 48 | 460 | 1.25(3) | 84.0 | 90 | n/a | 0.04 |
| Twin | 1 | 1 | 1 | 1 | 1 | 1 | 1 | 1 |
| Twin | 2 | 2 | 2 | 2 | 2 | 0 | 2 | 2 |

| Site | Air (°C) | Distance [km] | Time (h) | Flow (Sv) | Dose (mg/kg) | Price (USD) | Yield | Area (m<sup>2</sup>) |
|---|---|---|---|---|---|---|---|---|
| Hill | 21.5 | 120 | 2.0 | 14.8 | 2.5 | $1,200 | 45% | 25 |
| Lake | 18.0 | 30.0 | 1.0 | 3.1 | 10 | $300 | 62% | 400 |

*Table 2. Sites.*

Table 3: Mean runtime in seconds.

| Code | 1 core | 8 cores |
|---|---|---|
| A | 96 | 14 |

| Quantity | Value | Unit |
|---|---|---|
| Mass | 5.97e24 | kg |
| Radius | 6371 | km |
"""
LATEX = r"""
\documentclass{article}
\newcommand{\best}[1]{\textbf{#1}}
\begin{document}
\begin{abstract}We reach \SI{3}{\kelvin}.\end{abstract}
\section{Results}
% \begin{tabular}{l} Old \\ 1 \end{tabular}
\begin{table*}[t]
\caption[Short]{Results of the \emph{fit}.\label{tab:fit}}
\resizebox{\linewidth}{!}{\begin{tabular}{@{}llS[table-format=1.2]cc@{}}
\toprule
\multirow{2}{*}{Sample} & \multirow{2}{*}{Run} & \multicolumn{2}{c}{Speed (\si{\meter\per\second})} & {$\rho$} \\
\cmidrule(lr){3-4}
 & & {Mean} & Peak & (g\,cm$^{-3}$) \\
\midrule
\multirow{2}{*}{Iron} & cold & 1.25 & $\mathbf{3.40}$ & 7.87 \\[2pt]
 & hot & \num{2.5e-1} & {\bf 4.1}$^{\dagger}$ & 7.6 \\
\rowcolor{gray} H$_2$O \& ice & cold & $-$0.52 & -- & \best{0.92} \\
\bottomrule
\end{tabular}}
\end{table*}
\begin{table}\begin{tabularx}{\linewidth}{Xrr}\hline
Star & Mass ($M_\odot$) & $T_\mathrm{eff}$ / K \\ \hline
Vega & 2.14 & 9\,602 \\ \hline
\end{tabularx}\end{table}
\end{document}
"""
DOCUMENTS = {"md": parse_document(MARKDOWN, format="markdown"), "tex": parse_document(LATEX, format="latex")}
CASES = r"""
consistent ¦ md ¦ has 125 million parameters ¦ 125 million ¦ cell ¦ 1;Small;Size
consistent ¦ md ¦ has 1300M parameters ¦ 1300M ¦ cell ¦ 1;Large;Size
mismatch ¦ md ¦ has 1.3M parameters ¦ 1.3M ¦ cell ¦ 1;Large;Size
consistent ¦ md ¦ saw 3,200,000 tokens ¦ 3,200,000 ¦ cell ¦ 1;Small;Tokens (millions)
mismatch ¦ md ¦ saw 3.2 billion tokens ¦ 3.2 ¦ cell ¦ 1;Small;Tokens
consistent ¦ md ¦ runs at 1840 tokens per second ¦ 1840 ¦ cell ¦ 1;Small;Speed
mismatch ¦ md ¦ runs at 1840 tokens per minute ¦ 1840 ¦ cell ¦ 1;Small;Speed
consistent ¦ md ¦ is four times as fast ¦ four times ¦ ratio ¦ 1;Small;Speed ¦ 1;Large;Speed
consistent ¦ md ¦ a 4-fold gain ¦ 4 ¦ ratio ¦ 1;Small;Speed ¦ 1;Large;Speed
mismatch ¦ md ¦ is twice as fast ¦ 2 ¦ ratio ¦ 1;Small;Speed ¦ 1;Large;Speed
consistent ¦ md ¦ an error of 0.0045 ± 0.0002 ¦ 0.0045 ¦ cell ¦ 1;Small;Error
mismatch ¦ md ¦ an error of 0.0045 ± 0.0009 ¦ 0.0045 ¦ cell ¦ 1;Small;Error
mismatch ¦ md ¦ an error of 4.5 ¦ 4.5 ¦ cell ¦ 1;Small;Error
consistent ¦ md ¦ known to 3e-5 ¦ 3e-5 ¦ uncertainty ¦ 1;Large;Error
consistent ¦ md ¦ scores 71.3% ¦ 71.3% ¦ cell ¦ 1;Small;Score
consistent ¦ md ¦ gains 12.7 points ¦ 12.7 ¦ difference ¦ 1;Large;Score ¦ 1;Small;Score
mismatch ¦ md ¦ gains 12.7 points ¦ 12.7 ¦ difference ¦ 1;Small;Score ¦ 1;Large;Score
mismatch ¦ md ¦ is 12.7% better ¦ 12.7% ¦ relative_increase ¦ 1;Large;Score ¦ 1;Small;Score
mismatch ¦ md ¦ is 17.8 percentage points better ¦ 17.8 ¦ difference ¦ 1;Large;Score ¦ 1;Small;Score
consistent ¦ md ¦ takes 5.2 h ¦ 5.2 ¦ cell ¦ 1;Small;Time, min
mismatch ¦ md ¦ takes 313 min ¦ 313 ¦ cell ¦ 1;Small;Time, min
mismatch ¦ md ¦ takes 300 min ¦ 300 ¦ cell ¦ 1;Small;Time, min
consistent ¦ md ¦ takes roughly 300 min ¦ 300 ¦ cell ¦ 1;Small;Time, min
consistent ¦ md ¦ takes ~310 min ¦ 310 ¦ cell ¦ 1;Small;Time, min
consistent ¦ md ¦ takes more than 5 hours ¦ 5 ¦ cell ¦ 1;Small;Time, min
consistent ¦ md ¦ takes 5 hours or more ¦ 5 ¦ cell ¦ 1;Small;Time, min
mismatch ¦ md ¦ takes 5 hours or less ¦ 5 ¦ cell ¦ 1;Small;Time, min
mismatch ¦ md ¦ fails to exceed 5 hours ¦ 5 ¦ cell ¦ 1;Small;Time, min
mismatch ¦ md ¦ isn't above 5 hours ¦ 5 ¦ cell ¦ 1;Small;Time, min
consistent ¦ md ¦ is not under 5 hours ¦ 5 ¦ cell ¦ 1;Small;Time, min
undecided ¦ md ¦ is not 5 hours ¦ 5 ¦ cell ¦ 1;Small;Time, min
mismatch ¦ md ¦ takes less than 5 hours ¦ 5 ¦ cell ¦ 1;Small;Time, min
undecided ¦ md ¦ takes 312 mnt ¦ 312 ¦ cell ¦ 1;Small;Time, min
undecided ¦ md ¦ takes 412 min ¦ 312 ¦ cell ¦ 1;Small;Time, min
undecided ¦ md ¦ takes long ¦ long ¦ cell ¦ 1;Small;Time, min
undecided ¦ md ¦ scores 84 kg ¦ 84 ¦ cell ¦ 1;Large;Score
undecided ¦ md ¦ p = 0.001 ¦ 0.001 ¦ cell ¦ 1;Small;p
undecided ¦ md ¦ 3 cases ¦ 3 ¦ cell ¦ 1;Large;Cases
consistent ¦ md ¦ 12 cases ¦ 12 ¦ cell ¦ 1;Small;Cases
mismatch ¦ md ¦ 12% of cases ¦ 12% ¦ cell ¦ 1;Small;Cases
consistent ¦ md ¦ 4.1% of cases ¦ 4.1% ¦ cell ¦ 1;Small;Cases
undecided ¦ md ¦ scores 1 ¦ 1 ¦ cell ¦ 1;Twin;Score
undecided ¦ md ¦ scores 1 ¦ 1 ¦ cell ¦ 1;Medium;Score
undecided ¦ md ¦ scores 1 ¦ 1 ¦ cell ¦ 9;Small;Score
consistent ¦ md ¦ air at 294.7 K ¦ 294.7 ¦ cell ¦ 2;Hill;Air
mismatch ¦ md ¦ air at 21.5 K ¦ 21.5 ¦ cell ¦ 2;Hill;Air
consistent ¦ md ¦ warmer by 3.5 K ¦ 3.5 ¦ difference ¦ 2;Hill;Air ¦ 2;Lake;Air
consistent ¦ md ¦ moves at 8.3 m/s ¦ 8.3 ¦ ratio ¦ 2;Lake;Distance ¦ 2;Lake;Time
undecided ¦ md ¦ adds to 122 ¦ 122 ¦ sum ¦ 2;Hill;Distance ¦ 2;Hill;Time
consistent ¦ md ¦ a 150-km route ¦ 150 ¦ sum ¦ 2;Hill;Distance ¦ 2;Lake;Distance
consistent ¦ md ¦ carries 1.48 × 10⁷ m³/s ¦ 1.48e7 ¦ cell ¦ 2;Hill;Flow
consistent ¦ md ¦ a dose of 2500 µg/kg ¦ 2500 ¦ cell ¦ 2;Hill;Dose
consistent ¦ md ¦ costs $1,200 a year ¦ $1,200 ¦ cell ¦ 2;Hill;Price
consistent ¦ md ¦ yields 17 pp more ¦ 17 ¦ difference ¦ 2;Lake;Yield ¦ 2;Hill;Yield
consistent ¦ md ¦ covers 0.04 ha ¦ 0.04 ¦ cell ¦ 2;Lake;Area
consistent ¦ md ¦ falls by 75% ¦ 75% ¦ relative_decrease ¦ 2;Lake;Distance ¦ 2;Hill;Distance
consistent ¦ md ¦ a change of −75% ¦ -75% ¦ relative_increase ¦ 2;Lake;Distance ¦ 2;Hill;Distance
consistent ¦ md ¦ runs for 1.6 min on 1 core ¦ 1.6 ¦ cell ¦ 3;A;1 core
mismatch ¦ md ¦ runs for 14 ms ¦ 14 ¦ cell ¦ 3;A;8 cores
consistent ¦ md ¦ a radius of 6.371e6 m ¦ 6.371e6 ¦ cell ¦ 4;Radius;Value
consistent ¦ tex ¦ moves at \SI{4.5}{\kilo\meter\per\hour} ¦ 4.5 ¦ cell ¦ tab:fit;Iron / cold;Speed (m/s) / Mean
consistent ¦ tex ¦ peaks at $3.4\,\mathrm{m\,s^{-1}}$ ¦ 3.4 ¦ cell ¦ Table 1;Iron / cold;Peak
consistent ¦ tex ¦ peaks at 4.1~m/s ¦ 4.1 ¦ cell ¦ Table 1;Iron / hot;Speed / Peak
consistent ¦ tex ¦ moves at \qty{25}{cm/s} ¦ 25 ¦ cell ¦ 1;Iron / hot;Mean
consistent ¦ tex ¦ a density of 7870 kg\,m$^{-3}$ ¦ 7870 ¦ cell ¦ 1;Iron / cold;ρ
consistent ¦ tex ¦ drifts at $-0.52$ m/s ¦ −0.52 ¦ cell ¦ 1;H2O & ice;Mean
consistent ¦ tex ¦ a density of 0.92 g/mL ¦ 0.92 ¦ cell ¦ 1;H_2O & ice;ρ
undecided ¦ tex ¦ moves at 1.25 m/s ¦ 1.25 ¦ cell ¦ 1;Iron;Mean
undecided ¦ tex ¦ moves at 0 m/s ¦ 0 ¦ cell ¦ 1;H2O & ice;Peak
consistent ¦ tex ¦ weighs $2.1\,M_\odot$ ¦ 2.1 ¦ cell ¦ 2;Vega;Mass
consistent ¦ tex ¦ $T \approx 9600$~K ¦ 9600 ¦ cell ¦ 2;Vega;T_eff / K
mismatch ¦ tex ¦ is at $9602\,^\circ$C ¦ 9602 ¦ cell ¦ 2;Vega;T_eff / K
undecided ¦ tex ¦ is at 9602\,\myunit ¦ 9602 ¦ cell ¦ 2;Vega;T_eff / K
""".strip().splitlines()
PAPERS = Path(__file__).with_name("papers")
DOCUMENTS |= {path.name: read_document(path) for path in PAPERS.iterdir() if path.suffix != ".txt"}
CASES += (PAPERS / "claims.txt").read_text(encoding="utf-8").splitlines()[1:]


@pytest.mark.parametrize("case", CASES)
def test_claim(case):
    verdict, document, text, claimed, operation, *cells = case.split(" ¦ ")
    claim = Claim(claimed, tuple(Cell(*cell.split(";")) for cell in cells), operation, text)
    result = check_claim(DOCUMENTS[document], claim)
    assert result.verdict == verdict, result


@pytest.mark.parametrize(
    ("claimed", "against", "verdict"),
    [
        ("4200 m", "reached 4.2 km", "consistent"),
        ("4.4 km", "reached 4.2 km", "mismatch"),
        ("4.4 km", "reached 4.4 km", "undecided"),
        ("250", "250 stars", "undecided"),
        ("4", "reached 4", "undecided"),
        ("4.2 km", "4.2 km in 2021", "undecided"),
    ],
)
def test_a_claim_against_another_statement(claimed, against, verdict):
    assert check_claim(DOCUMENTS["md"], Claim(claimed, operation="stated", against=against)).verdict == verdict


def test_cell_values_come_from_the_document_alone():
    cell = {"table": "Table 1", "row": "Large", "column": "Score", "text": "99.0"}
    assert check_claim(DOCUMENTS["md"], {"claimed": "99.0", "cells": [cell], "actual": "99.0"}).verdict == "mismatch"


def test_captions_and_sections():
    assert [table.caption for table in DOCUMENTS["md"].tables] == ["Cost.", "Sites.", "Mean runtime in seconds.", ""]
    assert [table.caption for table in DOCUMENTS["tex"].tables] == ["Results of the fit.", ""]
    assert DOCUMENTS["tex"].sections == {"Abstract": "We reach 3 kelvin."}


@pytest.mark.parametrize(
    "record",
    [
        [],
        {"cells": []},
        {"claimed": "1", "cells": []},
        {"claimed": "1", "operation": "mean"},
        {"claimed": "1", "operation": "stated"},
        {"claimed": "1", "cells": [{"table": "1", "row": "Small"}]},
    ],
)
def test_a_malformed_claim_is_a_fault_of_the_task(record):
    with pytest.raises(TaskError):
        check_claim(DOCUMENTS["md"], record)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("text\n\\begin{tabular}{l} a", "malformed LaTeX"),
        ("{" * 5000, "nested too deeply"),
        (r"\begin{tabular}{l}\multicolumn{999999}{c}{a}\end{tabular}", "must span"),
        ("a" * 2_000_001, "longer than"),
    ],
    ids=["unclosed", "deep", "wide", "long"],
)
def test_a_bad_document_is_refused(source, cause):
    with pytest.raises(ReadError, match=cause):
        parse_document(source, format="latex")


def test_spans_cannot_multiply_a_table_without_bound():
    with pytest.raises(ReadError, match="more than 1,000,000 cells"):
        parse_document("<table><tr>" + "<td rowspan=100 colspan=100>a" * 101, format="markdown")


@pytest.mark.skipif(not CORPUS.is_dir(), reason="needs ../shared")
def test_every_claim_of_the_corpus_gets_its_label():
    verdicts = []
    for name, lists in json.loads((CORPUS / "truth.json").read_text(encoding="utf-8"))["documents"].items():
        document = read_document(CORPUS / name)
        for key, label in (("mismatches", "mismatch"), ("consistent", "consistent")):
            verdicts += [check_claim(document, claim).verdict == label for claim in lists[key]]
        assert score_findings(lists["mismatches"], lists["mismatches"], document=document).reward == 1
    assert verdicts == [True] * 70


@pytest.mark.parametrize(
    ("header", "cell", "claimed", "verdict"),
    [
        ("Cost (k$)", "48", "$48,000", "consistent"),
        ("Cost (kUSD)", "48", "48 MUSD", "undecided"),
        ("Length (kb)", "4.6", "4600 bp", "consistent"),
        ("Speed (TFLOP/s)", "9.4", "9.4 GFLOP/s", "mismatch"),
        ("Onset (K)", "4200", "4200", "consistent"),
        ("Parameters (K)", "4200", "4.2 million", "consistent"),
        ("Conc (M)", "0.5", "500 mM", "consistent"),
        ("Trend (K/decade)", "0.18", "1.8 °C per century", "consistent"),
        ("Mass (GeV)", "45.2 ± 0.3", "45.2 GeV ± 300 MeV", "consistent"),
        ("Mass (GeV)", "45.2 ± 0.3", "45.2 GeV ± 0.9 GeV", "mismatch"),
        ("Emissions (Mt CO₂)", "430", "0.43 Gt", "consistent"),
        ("Efficiency", "0.85", "0.85%", "mismatch"),
    ],
)
def test_units_in_a_header(header, cell, claimed, verdict):
    document = parse_document(f"Name | {header}\n-|-\nA | {cell}", format="markdown")
    assert check_claim(document, Claim(claimed, (Cell("Table 1", "A", header),))).verdict == verdict
