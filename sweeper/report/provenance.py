"""What a study ran on: its code, data, machines and packages."""

from collections import Counter, defaultdict

from sweeper.report.evidence import Evidence
from sweeper.report.text import count, listing


def provenance(evidence: Evidence) -> dict[str, str]:
    plan, records = evidence.plan, evidence.records
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        where = record.environment
        facts = {
            "Code digest": record.code,
            "Git commit": where.git_commit,
            "Host": where.host,
            "Device": where.device,
            "Threads": str(where.threads),
            "Precision": where.precision,
            **{f"Input {name}": digest for name, digest in record.inputs.items()},
            **where.packages,
        }
        for name, value in facts.items():
            if value:
                seen[name][value] += 1
    ends = sorted(f"{record.finished_at:%Y-%m-%d %H:%M %Z}".strip() for record in records)
    stated = {
        "Trainer": plan.study.trainer_name,
        "Profile": plan.profile or "",
        "Overrides": "; ".join(plan.overrides),
        "Data": "; ".join(plan.data),
        "Seeds": listing(map(str, plan.study.seeds), 20, ", "),
        "Runs ended": " to ".join(dict.fromkeys(ends[:1] + ends[-1:])),
    }
    return {name: value for name, value in stated.items() if value} | {
        name: listing(
            f"{value} ({count(runs, 'run')})" if runs < len(records) else value
            for value, runs in values.most_common()
        )
        for name, values in seen.items()
    }
