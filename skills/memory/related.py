"""Words that people ask with, and the words that they had used: "pets" should find "puppy"."""

from functools import cache

from .terms import terms

# The words before a colon find each other and all those after it.
_GROUPS = """
pet animal: dog puppy pup cat kitten bird parrot fish hamster rabbit turtle snake horse
dog puppy pup:
cat kitten:
family relative: mother father parent sister brother child son daughter wife husband aunt uncle
  cousin grandma grandpa grandmother grandfather
child: son daughter baby
parent: mother father
sibling: sister brother
partner spouse relationship: wife husband girlfriend boyfriend married single engaged dating
marry marriage wedding: wife husband
friend buddy pal:
job work career profession: company office boss hired business
school study education: college university degree class course
class course lesson workshop:
live home: moved house apartment flat
trip travel vacation holiday visit: flight tour abroad
car vehicle: drive truck
food meal dish eat: breakfast lunch dinner recipe cook restaurant salad soup pizza pasta chicken
dessert sweet: cake pie cookie chocolate cream
drink: coffee tea beer wine juice
health medical ill sick: doctor hospital pain injury allergy medicine
injury hurt injured: pain broke
exercise workout fitness: gym run yoga swim walk weights
sport: football soccer basketball tennis golf baseball swim ski surf
hobby activity pastime: paint read hike cook garden game dance camp
outdoor: hike camp park beach mountain
music song: band concert album sing
instrument: guitar piano violin drum flute
art artwork: paint draw sculpture pottery
book novel read:
movie film: watch
event: party festival concert conference show fair
competition contest tournament:
buy purchase: order got
cost price: pay
gift present: gave
start begin:
finish complete:
recommend suggest advice: tip try
like enjoy love favorite:
plan goal: hope dream want
problem issue trouble difficulty setback challenge:
die death: passed lost funeral
stress relax: calm unwind
"""


def related(term: str) -> list[str]:
    return [other for other in _table().get(term, []) if other != term]


@cache
def _table() -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for group in _GROUPS.replace("\n  ", " ").strip().splitlines():
        for head in terms(group.partition(":")[0]):
            table.setdefault(head, []).extend(terms(group))
    return table
