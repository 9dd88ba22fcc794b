"""How often the gate has looked at each candidate. The candidates' runs are the ledger."""

from recgate.gate import Evidence
from recgate.tracking.store import Store


def looks(store: Store, evidence: Evidence, champion: str) -> dict[str, int]:
    """Evidence seen before is the look that it was then; any other is the next. Deleted runs count too."""
    found = {}
    for name in evidence.candidates:
        pair = {"candidate": name, "champion": champion}
        if same := store.search("candidate", 1, deleted=True, **pair, evidence=evidence.key(name)):
            found[name] = int(same[0].data.tags["look"])
        else:
            latest = store.search("candidate", 1, deleted=True, **pair, new_look="true")
            found[name] = int(latest[0].data.tags["look"]) + 1 if latest else 1
    return found


def entry(store: Store, evidence: Evidence, champion: str, name: str, look: int) -> dict[str, str]:
    """The tags that write a look into the ledger."""
    spent = store.search("candidate", 1, deleted=True, candidate=name, champion=champion, look=str(look))
    return {"look": str(look), "evidence": evidence.key(name), "new_look": str(not spent).lower()}
