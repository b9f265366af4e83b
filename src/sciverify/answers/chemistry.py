"""Chemical formulas and equations, by element counts; structures, by RDKit's canonical form."""

import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache

from sciverify.answers.extra import load
from sciverify.answers.notation import unmarked
from sciverify.answers.scalars import is_label
from sciverify.answers.verdicts import Result, Unreadable, all_of, decide, different, undecided

_MAX_STRUCTURE_CHARS = 500
_ARROW = re.compile(r"[→⇌](?:\[[^]]*\](?= )){0,2}|=>|=")  # mhchem writes the conditions in brackets
_STATE = re.compile(r" ?_?\(+(aq|s|l|g)\)+$| ?[↑↓]$")
_CHARGE = re.compile(
    r"\^ ?\(? ?(\d*) ?([-+]+) ?(\d*) ?\)?$|(?:(?<=^[A-Z])|(?<=^[A-Z][a-z])|(?<=[] ]))(\d?)([-+])$|([-+]+)$"
)
_PLUS = re.compile(r" \+ |(?<=[\w)\]+-])(?<!\^\(\d) ?\+ ?(?=[\dA-Z(\[e])")
_COEFFICIENT = re.compile(r"(?:\(*(\d+)\)?/\(?([1-9]\d*)\)*|(\d+(?:\.\d+)?))? ?(.+)")
_rdkit_lock = threading.Lock()  # its logs are switched off and on for the whole process


@dataclass(frozen=True)
class Species:
    atoms: frozenset[tuple[str, int]]
    charge: int
    state: str = field(compare=False)
    # Set where the formula shows how carbon compounds are joined, as CH3OCH3 does.
    structure: str = field(compare=False)


@cache
def _elements() -> frozenset[str]:
    table = load("rdkit.Chem").GetPeriodicTable()
    return frozenset(table.GetElementSymbol(number) for number in range(1, 119)) | {"D"}


def _count_atoms(formula: str) -> Counter[str]:
    groups: list[Counter[str]] = [Counter()]
    tokens = re.findall(r"([A-Z][a-z]?|[)\]])([1-9]\d{0,3})?|([(\[])|(.)", formula)
    for symbol, count, opening, _ in tokens:
        if opening:
            groups.append(Counter())
        elif symbol in _elements() or (symbol in (")", "]") and len(groups) > 1):
            atoms = groups.pop() if symbol in ")]" else {symbol: 1}
            groups[-1].update({element: number * int(count or 1) for element, number in atoms.items()})
        else:
            raise Unreadable(f"{formula[:30]!r} is not a chemical formula")
    if len(groups) > 1 or not groups[0]:
        raise Unreadable(f"{formula[:30]!r} is not a chemical formula")
    return groups[0]


def _read_species(text: str) -> Species:
    if (name := re.search(r" \(([a-z ]{5,})\)$", text)) and is_label(name[1], text):
        text = text[: name.start()]
    state = _STATE.search(text)
    text = text[: state.start()].strip() if state else text
    charge = 0
    if found := _CHARGE.search(text):
        signs = found[2] or found[5] or found[6]
        charge = int(found[1] or found[3] or found[4] or 1) * (signs.count("+") - signs.count("-"))
        text = text[: found.start()]
    text = re.sub(r"_\((\d+)\)|_(\d+)| ", r"\1\2", text)
    atoms: Counter[str] = Counter()
    for index, unit in enumerate(re.split(r"[·.*]", text) if text != "e" else []):
        multiple = re.match(r"\d{0,3}" if index else "", unit)
        times = multiple[0] if multiple else ""
        atoms.update({key: count * int(times or 1) for key, count in _count_atoms(unit[len(times) :]).items()})
    is_structural = len(re.findall("C(?![a-z])", text)) > 1 and "H" in atoms
    structure = text.replace("CO2H", "COOH").replace("C2H5", "CH3CH2") if is_structural or text.endswith("H5OH") else ""
    if not structure and {"C", "H", "N"} <= atoms.keys() and (text.count("N") > 1 or "(" in text):
        structure = " ".join(sorted({*re.findall(r"[CNO]H\d*", text)}))  # urea is not ammonium cyanate
    return Species(
        frozenset(atoms.items()), -1 if text == "e" else charge, (state[1] or "") if state else "", structure
    )


def _compare_details(first: Species, second: Species, subject: str) -> Result:
    if first.state and second.state and first.state != second.state:
        return different("the states of matter differ")
    if first.structure and second.structure and first.structure != second.structure:
        return undecided("the formulas have the same atoms, but may be isomers")
    return decide(True, subject)


def is_formula(text: str) -> bool:
    """Whether linear text is a formula that could hardly be a word or a product of symbols."""
    text = unmarked(text)
    if not re.fullmatch(r"[A-Z(\[][\w\s()\[\]^·.+-]*", text) or not re.search(r"[\d+-]|[A-Z][a-z]?[A-Z]", text):
        return False
    try:
        species = _read_species(text)
    except Unreadable:
        return False
    return bool(
        species.charge or (len(species.atoms) > 1 and re.search(r"[a-z2-9]", text) and not re.search(r"_\(?1\b", text))
    )


def compare_formulas(answer: str, gold: str, question: str) -> Result:
    first, second = _read_species(unmarked(answer)), _read_species(unmarked(gold))
    if first != second:
        return decide(False, "element counts or charges")
    asks_atoms = re.search("(?i)formula", question) and not re.search("(?i)structur|isomer", question)
    # Textbooks write acetic acid as HC2H3O2, and its salts and ion likewise.
    is_customary = re.search("COO(?!C)", second.structure) and (
        first.charge or re.match(r"[^C]|C[a-z]", unmarked(answer))
    )
    if second.structure and not first.structure and not asks_atoms and not is_customary:
        return undecided("the gold shows a structure, and the answer only counts atoms")
    return _compare_details(first, second, "element counts")


def _read_reaction(text: str) -> list[dict[Species, Fraction]]:
    sides = _ARROW.split(unmarked(text))
    if len(sides) != 2:
        raise Unreadable("a chemical equation has two sides")
    amounts: list[dict[Species, Fraction]] = [{}, {}]
    for side, amount in zip(sides, amounts, strict=True):
        for term in _PLUS.split(side.strip()):
            found = _COEFFICIENT.fullmatch(term.strip())
            if not found or not (coefficient := Fraction(found[1] or found[3] or 1) / int(found[2] or 1)):
                raise Unreadable("a term of the chemical equation is empty")
            species = _read_species(found[4])
            amount[species] = amount.get(species, Fraction(0)) + coefficient
    return amounts


def is_reaction(text: str) -> bool:
    if not re.search(r"[→⇌]|[A-Z].*\+.*=.*[A-Z][a-z]?_?\(?[2-9]", text):
        return False
    try:
        left, right = ({element for species in side for element, _ in species.atoms} for side in _read_reaction(text))
    except Unreadable:
        return False
    return left == right


def compare_reactions(answer: str, gold: str) -> Result:
    sides = list(zip(_read_reaction(answer), _read_reaction(gold), strict=True))
    if any(mine.keys() != theirs.keys() for mine, theirs in sides):
        return decide(False, "species")
    if len({mine[species] / theirs[species] for mine, theirs in sides for species in theirs}) > 1:
        return decide(False, "ratios of the coefficients")
    pairs = [(one, other) for mine, theirs in sides for one in mine for other in theirs if one == other]
    return all_of(_compare_details(*pair, "species") for pair in pairs)


def is_structure(text: str) -> bool:
    """Whether raw text is an InChI, or a SMILES string that could hardly be anything else."""
    atoms = r"(?:\[[\w@+-]+\]|Cl|Br|[BCNOPSFIcnos()=#/\\.]|[1-9])+"
    marks = r"c1|[CNO]1.*[CNO]1|\(=O\)|[CN][=#][CNO]|C@|^(?=.*O)[CNO()]*CC[CNO()]*$"
    return text.startswith("InChI=") or bool(re.fullmatch(atoms, text) and re.search(marks, text))


def _identifier(text: str, as_inchi: bool) -> str:
    """The canonical SMILES or the InChI of a structure."""
    if len(text) > _MAX_STRUCTURE_CHARS:
        raise Unreadable(f"a structure is longer than {_MAX_STRUCTURE_CHARS} characters")
    # An InChI is canonical as it stands, so no response's text need reach the InChI library's parser.
    if text.startswith("InChI="):
        return text.replace("InChI=1/", "InChI=1S/")
    chem = load("rdkit.Chem")
    with _rdkit_lock, load("rdkit.rdBase").BlockLogs():
        # RDKit stops at a space or a foreign character, and would read "CCO is wrong" as ethanol.
        molecule = chem.MolFromSmiles(text) if re.fullmatch("[!-~]+", text) else None
        if molecule is None:
            raise Unreadable(f"{text[:30]!r} is not valid SMILES or InChI")
        return chem.MolToInchi(molecule) if as_inchi else chem.MolToSmiles(molecule)


def compare_structures(answer: str, gold: str) -> Result:
    # An InChI does not say where a mobile hydrogen sits, so beside one both are compared as InChI.
    first, second = (_identifier(side, as_inchi="InChI=" in answer + gold) for side in (answer, gold))
    return decide(first == second != "", "structures")
