"""What one agent produced, against what the next one received."""

import html
import json
import random
import re
import textwrap
from collections import Counter
from itertools import filterfalse

import pytest

from leadrope.policies.handoff import compare as handoff
from leadrope.policies.handoff import outputs
from leadrope.policies.handoff.wording import Wording

INCIDENT = (
    "At 02:10 the checkout service began to time out for most buyers in Europe. Its pool of 10 "
    "connections was exhausted by a slow query. Raising the limit to 50 ended the errors."
)
ASKED = f"Incident report: {INCIDENT}\n\nYou are the planner. Write notes for the executor."
PLAN = (
    "Drain the standby replica before anything else happens. Rebuild index orders_by_day on host "
    "db-7. Afterwards watch the latency graphs for 45 minutes."
)
FIELDS = {"plan": "Sum the rows of the northern store.", "ground_rules": "Use ledger K-204 only."}
WORDS = re.split(
    " ",
    "the a to and of You are check restart pool queue limit index replica drain rotate logs 50 "
    "v4.1 db-7 /etc/app.conf café slow query worker cache Then Now errors connections it's",
)
TEMPLATES = (
    "{plan}",
    "Plan: {plan}",
    "Planner's notes: {plan}\n\nYou are the executor. Write the analysis.",
    "Incident report: {incident}\n\nPlanner's notes: {plan}\n\nYou are the executor.",
    "Notes:\n{plan}\n---\nWhat happened: {incident}\nRoot cause:\nFix:",
    "Follow {plan} and say what came of it. Background: {incident}",
    "The plan is {plan}. Now carry it out.",
    'The planner said "{plan}", so go ahead.',
    "<plan>{plan}</plan>\n<incident>{incident}</incident>",
    "Plan: {plan}...\n- be brief",
    "Plan: {stripped}\nIncident: {incident}",
    '{{"plan": {quoted}, "step": 2}}',
    "State: {{'plan': {plan!r}}}",
)


def compare(said, received, shared=""):
    match = handoff.Pair(outputs.of(said), Wording(received), Wording(shared)).match()
    return match and match.comparison


def verdict(*texts):
    comparison = compare(*texts)
    return comparison and comparison.verdict


def filled(template, plan):
    parts = {"stripped": plan.strip(), "quoted": json.dumps(plan), "incident": INCIDENT}
    return template.format(plan=plan, **parts)


def plans(count):
    """Lists, JSON, labelled lines and prose, some of which open by echoing the incident."""
    rng = random.Random(6)

    def phrases():
        return [" ".join(rng.choices(WORDS, k=rng.randint(4, 12))) for _ in range(5)]

    labels = ("Root cause", "Component", "Fix", "Risk", "Owner")
    shapes = (
        lambda: ". ".join(phrases()) + ".",
        lambda: "\n".join(f"{n}. {text}" for n, text in enumerate(phrases(), 1)),
        lambda: "\n\n".join(f"- {text}." for text in phrases()),
        lambda: "\n".join(map(": ".join, zip(labels, phrases(), strict=True))),
        lambda: json.dumps(dict(zip(labels, phrases(), strict=True)), indent=rng.choice([None, 2])),
        lambda: "\n " + ".\n".join(phrases()),
        lambda: INCIDENT[: rng.randint(20, len(INCIDENT))] + " " + ". ".join(phrases()),
        lambda: f"Incident report: {INCIDENT}\n{phrases()[0]}",
    )
    return [shapes[n % len(shapes)]() for n in range(count)]


def breaks_at_sixty(plan):
    """Such a slice looks like sentences, or a first line, that were passed on by choice."""
    return bool(re.search(r"[.]\s", plan[57:63])) or 58 <= plan.find("\n", 2) <= 61


def test_few_plans_break_at_sixty_characters():
    assert sum(map(breaks_at_sixty, plans(400))) < 60


@pytest.mark.parametrize("template", TEMPLATES[:9])
@pytest.mark.parametrize("length", [50, 60, 64, 80, 100])
@pytest.mark.parametrize("end", [". ", "! ", "。", "\n"])
def test_a_first_sentence_of_a_round_length_is_not_cut(template, length, end):
    first = ("Drain the standby replica " * 4)[: length - 2] + "s" + end
    assert verdict(first + PLAN[56:], filled(template, first.strip()), ASKED) != "cut"


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_plan_sliced_to_sixty_characters_is_cut(template):
    for plan in filterfalse(breaks_at_sixty, plans(400)):
        comparison = compare(plan, filled(template, plan[:60]), ASKED)
        assert comparison and comparison.verdict == "cut", plan
        # Up to a word of the rest is also the template's next word, and so has arrived.
        assert comparison.lost.endswith(plan[66:].strip()), plan
        assert comparison.kept == pytest.approx(60 / len(plan), abs=0.04), plan


def test_the_generated_slices_end_at_every_kind_of_boundary():
    endings = Counter(
        "line" if "\n" in plan[59:61] else "word" if " " in plan[59:61] else "inside"
        for plan in plans(400)
    )
    assert min(endings[kind] for kind in ("line", "word", "inside")) >= 5


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_same_plans_unsliced_are_whole(template):
    assert {verdict(plan, filled(template, plan), ASKED) for plan in plans(80)} == {"whole"}


@pytest.mark.parametrize("label", ["Incident report: ", "What happened:\n", ""])
def test_an_agent_that_has_only_the_same_task_received_nothing(label):
    other = f"{label}{INCIDENT}\n\nYou are the auditor."
    assert {verdict(plan, other, ASKED) for plan in plans(400)} == {None}


def test_a_sliced_plan_that_only_repeats_the_task_is_still_cut():
    assert verdict(INCIDENT, filled(TEMPLATES[3], INCIDENT[:60]), ASKED) == "cut"
    assert verdict(INCIDENT, f"Audit this: {INCIDENT}", ASKED) is None


def test_a_cut_names_the_facts_that_it_lost_and_gives_back_the_broken_word():
    comparison = compare(PLAN, f"Plan: {PLAN[:77]}\nGo.")
    assert comparison.lost.startswith("orders_by_day on host")
    assert comparison.missing == ("orders_by_day", "db-7", "45")
    assert comparison.is_loss


@pytest.mark.parametrize(
    "layout",
    [
        html.escape,
        json.dumps,
        lambda text: textwrap.indent(text, "    "),
        lambda text: textwrap.indent(text, "> "),
        lambda text: " ".join(text.split()),
    ],
)
def test_a_slice_is_found_in_any_layout(layout):
    plan = "Don't start if load > 5 🚀.\n\n" + PLAN.replace(". ", ".\n")
    comparison = compare(plan, f"Notes:\n{layout(plan[:100])}\nGo.")
    assert (comparison.verdict, comparison.lost) == ("cut", plan[plan.index("orders_by") :])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("सबसे पहले अतिरिक्त सर्वर को खाली करें।", "फिर सूची को दोबारा बनाएँ और परिणाम देखें।"),
        ("پہلے اضافی سرور کو خالی کر دیں۔", "پھر فہرست دوبارہ بنائیں اور نتیجہ دیکھیں۔"),
        ("ก่อนอื่นให้หยุดเซิร์ฟเวอร์สำรองทั้งหมด", "จากนั้นสร้างดัชนีใหม่และดูผลลัพธ์"),
    ],
)
def test_a_sentence_ends_where_its_script_ends_it(first, second):
    said = f"{first} {second}"
    assert verdict(said, f"Notes: {first}\nGo.") == "partial"
    assert verdict(said, f"Notes: {said[:-12]}\nGo.") == "cut"


@pytest.mark.parametrize(("gap", "expected"), [(" ", "not checked"), ("\n\n", "partial")])
def test_sentences_that_fill_a_round_length_are_in_doubt_unless_they_are_a_paragraph(gap, expected):
    start = f"{INCIDENT} {PLAN}"[:199] + "."
    assert verdict(f"{start}{gap}{PLAN}", f"Notes: {start} Go.") == expected


def test_a_missing_middle_or_start_is_cut():
    middle = compare(PLAN, f"{PLAN[:38]}\n[... truncated ...]\n{PLAN[-52:]}")
    assert (middle.verdict, middle.lost) == ("cut", PLAN[33:-52].strip())
    start = compare(PLAN, f"Notes: {PLAN[-60:]}")
    assert (start.verdict, start.lost) == ("cut", PLAN[:-60].strip())


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_a_middle_that_goes_unmarked_is_cut_unless_it_is_whole_sentences(gap):
    steps = [f"Step {n}: move shard {7 * n} to host db-{n % 9}, and check it." for n in range(60)]
    plan, chance = gap.join(steps), random.Random(5)
    for _ in range(50):
        start, end = chance.randrange(5, 25), chance.randrange(35, 55)
        chosen = gap.join(steps[:start] + steps[end:])
        assert verdict(plan, f"Plan: {chosen}") in ("partial", "not checked")  # at a round length
        head, tail = plan[: plan.index(steps[start]) + 12], plan[plan.index(steps[end]) + 30 :]
        found = compare(plan, f"Plan: {head}{tail}")
        assert found.verdict == "cut"
        assert gap.join(steps[start + 1 : end]) in found.lost
        assert steps[-1] not in found.lost


STEPS = " ".join(f"Then move shard {7 * n} to the host in rack {n}, gently." for n in range(40))
DATA = {"urgent": True, "owner": None, "steps": STEPS.split(". ")}
WRAPPERS = (
    "<plan>\n{}\n</plan>",
    "<plan>{}</plan> Bye.",
    "# Plan\n\n{}",
    "Here it is: {}",
    "```\n{}\n```",
)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("length", [60, 333, 500, 1000])
def test_a_text_that_was_unwrapped_and_then_sliced_is_cut(wrapper, length):
    found = compare(wrapper.format(STEPS), f"Plan:\n{STEPS[:length]}\nGo.")
    assert found.verdict == "cut"
    assert STEPS[length:].strip() in found.lost
    assert len(found.lost) < len(STEPS) - length + 30


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_text_that_was_only_unwrapped_or_chosen_from_is_no_loss(wrapper):
    sentences = re.split(r"(?<=\.) ", STEPS)
    for start, end in [(0, None), (0, 2), (0, 9), (3, 4), (3, 12), (30, None)]:
        chosen = " ".join(sentences[start:end])
        assert verdict(wrapper.format(STEPS), f"Notes:\n{chosen}\nGo.") in ("partial", "whole")


@pytest.mark.parametrize("write", [str, json.dumps, lambda data: json.dumps(data, indent=2)])
def test_json_that_is_written_again_is_cut_only_if_it_is_left_open(write):
    said = f"```json\n{json.dumps(DATA, indent=2)}\n```"
    for length in (200, 500, 1000):
        assert verdict(said, f"Plan: {write(DATA)[:length]}\nGo.") == "cut"
    for count in range(1, 40):
        fewer = DATA | {"steps": DATA["steps"][:count]}
        assert verdict(said, f"Plan: {write(fewer)}\nGo.") == "partial"


@pytest.mark.parametrize("said", [json.dumps(FIELDS), f"<plan>{PLAN[:-1]}</plan>"])
def test_a_remark_that_is_left_off_a_whole_value_is_no_loss(said):
    assert verdict(f"{said} Ask for ticket 4471 if need be.", f"Plan: {said}\nGo.") == "partial"


@pytest.mark.parametrize(
    "received",
    [
        textwrap.shorten(STEPS, 777),
        f"{STEPS[: STEPS.index(' Then', 700)]} (…)",
        f"...{STEPS[-997:]}",
        f"[...] {STEPS[STEPS.index('Then', 700) :]}",
        STEPS[STEPS.index("hard", 700) :],
    ],
)
def test_an_ellipsis_or_a_broken_word_shows_a_cut_at_either_end(received):
    assert verdict(STEPS, f"Plan: {received}\nGo.") == "cut"


def test_a_path_of_a_round_length_that_two_texts_share_is_no_cut():
    path = "/usr/lib/python3.11/site-packages/shop/agents/checkout_steps.py"  # 60, and a suffix
    said = f"It warns at startup.\n{path}:216: the model is not the one asked for."
    assert verdict(said, f'File "{path}", line 279, in handle') != "cut"


def test_a_template_that_trails_off_does_not_mark_a_cut():
    assert verdict(PLAN, f"Your part follows...\n{PLAN[56:]}") == "partial"


@pytest.mark.parametrize("lost", [4812, 0.5, 0, False])
@pytest.mark.parametrize(
    "place", [lambda more: more, lambda more: {"to": [{"host": "north"} | more]}]
)
def test_json_is_whole_only_with_its_numbers_and_truth_values(lost, place):
    said = json.dumps(FIELDS | place({"limit": lost}))
    assert verdict(said, json.dumps(FIELDS | place({}))) == "partial"
    assert verdict(said, f"North, {lost}. {FIELDS['ground_rules']} {FIELDS['plan']}") == "whole"


@pytest.mark.parametrize(
    ("said", "retold"),
    [
        ("请在主机db-7上重建索引，然后观察45分钟。", "先重建db-7的索引再等45分钟"),
        ("ホストdb-7で索引を作り直し、45分間見守る。", "db-7の索引を再構築して45分待つ"),
        ("호스트 db-7에서 색인을 만들고 45분간 지켜보세요.", "db-7의 색인 작업 후 45분 대기"),
        ("สร้างดัชนีบนdb-7แล้วรอ45นาที", "ทำที่db-7และดู45นาที"),
    ],
)
def test_a_fact_is_told_from_the_words_that_touch_it(said, retold):
    assert Wording(retold).lacks(Wording(said)) == ()
    assert Wording(retold.replace("45", "450")).lacks(Wording(said)) == ("45",)


def test_one_sliced_field_is_cut():
    said = json.dumps({"goal": "Bring the latency back down.", "steps": PLAN})
    comparison = compare(said, f"Goal: Bring the latency back down.\nSteps: {PLAN[:60]}")
    assert (comparison.verdict, comparison.lost) == ("cut", PLAN[56:])


@pytest.mark.parametrize(
    "empty",
    [
        "Ground rules: ",
        "Ground rules:\nDeadline: noon",
        "**ground_rules:** None",
        '{"ground_rules": ""}',
        "<ground_rules></ground_rules>",
    ],
)
def test_a_label_with_an_empty_value_is_dropped(empty):
    comparison = compare(json.dumps(FIELDS), f"Plan: {FIELDS['plan']}\n{empty}")
    assert comparison.verdict == "dropped"
    assert comparison.missing == ("ground_rules", "K-204")
    assert comparison.lost == "ground_rules: Use ledger K-204 only."


@pytest.mark.parametrize(
    ("said", "received"),
    [
        (json.dumps(FIELDS), f"Plan: {FIELDS['plan']}"),
        (json.dumps(FIELDS), json.dumps({"plan": FIELDS["plan"]})),
        (json.dumps(FIELDS), json.dumps({"plan": FIELDS["plan"], "step": 2})),
        (json.dumps(FIELDS), f"Plan: {FIELDS['plan']}\nGround rules:\nnone but your own"),
        (PLAN, "Do this: Drain the standby replica before anything else happens.\nThanks."),
        (PLAN, "Your part: Rebuild index orders_by_day on host db-7."),
        (PLAN, "Your part: Afterwards watch the latency graphs for 45 minutes."),
    ],
)
def test_passing_on_a_chosen_part_is_partial_and_no_loss(said, received):
    comparison = compare(said, received)
    assert (comparison.verdict, comparison.lost, comparison.is_loss) == ("partial", "", False)


def test_a_label_that_the_sender_left_empty_is_no_dropped_field():
    start = f"Plan: {PLAN}\nRisk:\nOwner: the night shift"
    assert verdict(f"{start}\nRisk: shelf 12 is full.", start) == "partial"


def test_a_form_that_both_agents_fill_in_is_no_dropped_field():
    form = "Fill in:\nPlan:\nGround rules:"
    assert verdict(json.dumps(FIELDS), f"Southern store. {form}", f"Northern store. {form}") is None


def test_a_text_with_escapes_of_its_own_is_not_cut_at_them():
    said = 'The request handler still ends with print("saved\\n") here. It needs no change at all'
    assert verdict(said, f"{said}agentId: 7") == "whole"
    assert verdict(said, said.partition(" It")[0]) == "partial"


def test_fields_in_another_layout_are_whole():
    received = f"## RULES\n{FIELDS['ground_rules']}\n## PLAN\n  {FIELDS['plan'].upper()}"
    assert verdict(json.dumps(FIELDS), received) == "whole"


def test_a_summary_is_a_loss_only_if_it_omits_a_fact():
    vague = "Standby replica: drain, rebuild index orders_by_day (db-7), watch latency"
    omits, keeps = compare(PLAN, f"{vague} at 1450."), compare(PLAN, f"{vague} 45 min.")
    assert (omits.verdict, omits.missing, omits.is_loss) == ("summarised", ("45",), True)
    assert (keeps.verdict, keeps.missing, keeps.is_loss) == ("summarised", (), False)


def test_a_paraphrase_that_opens_with_sixty_equal_characters_is_not_cut():
    opening = "The standby replica has to be drained before the nightly job"
    said = f"{opening} starts, since rebuilding the index locks every table."
    assert len(opening) == 60
    assert verdict(said, f"{opening} as rebuilding locks each table.") == "summarised"


def test_a_long_prompt_that_happens_to_hold_the_words_is_no_summary():
    prose = " ".join(
        f"Chapter {n} concerns {word} among other matters." for n, word in enumerate(PLAN.split())
    )
    assert verdict(PLAN, prose) is None


def test_a_restoration_is_signed_and_capped():
    plan = " ".join(f"step{n}" for n in range(5_000))
    note = handoff.restoration("planner", compare(plan, plan[:60]))
    assert note.startswith("[leadrope] This part of planner's output was cut")
    assert note.endswith("more characters not shown)")
    assert len(note) < handoff.MOST_RESTORED + 150


@pytest.mark.parametrize("unit", ["a", "ab: c\n", "1.", "x. ", "\\n", '{"k": "', "- \n"])
def test_a_huge_text_that_repeats_itself_is_compared_to_its_end(unit):
    said = f"{PLAN}\n{unit * (200_000 // len(unit))} Last of all, close ticket 4471."
    assert verdict(said, said) == "whole"
    found = compare(said, said[:150_000])
    assert (found.verdict, found.lost[-12:]) == ("cut", "ticket 4471.")
