"""Synthetic English, French, German and Spanish from a small grammar, with agreement and word order.

Each meaning goes to one language only, so the training text holds no translations. As in real text, words
differ in frequency and in the company they keep, which is all that an unsupervised learner has to go on.
"""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

LANGUAGES = ("en", "fr", "de", "es")


def _table(text: str) -> list[dict[str, list[str]]]:
    rows = [line.split("|") for line in text.strip().splitlines()]
    return [
        {code: [w.replace("_", " ") for w in cell.split()] for code, cell in zip(LANGUAGES, row, strict=True)}
        for row in rows
    ]


# singular, plural, gender
ACTORS = _table("""
man men | homme hommes m | Mann Männer m | hombre hombres m
woman women | femme femmes f | Frau Frauen f | mujer mujeres f
child children | enfant enfants m | Kind Kinder n | niño niños m
doctor doctors | médecin médecins m | Arzt Ärzte m | médico médicos m
queen queens | reine reines f | Königin Königinnen f | reina reinas f
king kings | roi rois m | König Könige m | rey reyes m
sister sisters | sœur sœurs f | Schwester Schwestern f | hermana hermanas f
cook cooks | cuisinier cuisiniers m | Koch Köche m | cocinero cocineros m
""")
THINGS = _table("""
book books | livre livres m | Buch Bücher n | libro libros m
house houses | maison maisons f | Haus Häuser n | casa casas f
car cars | voiture voitures f | Auto Autos n | coche coches m
table tables | table tables f | Tisch Tische m | mesa mesas f
hat hats | chapeau chapeaux m | Hut Hüte m | sombrero sombreros m
key keys | clé clés f | Schlüssel Schlüssel m | llave llaves f
shirt shirts | chemise chemises f | Hemd Hemden n | camisa camisas f
boat boats | bateau bateaux m | Boot Boote n | barco barcos m
chair chairs | chaise chaises f | Stuhl Stühle m | silla sillas f
bottle bottles | bouteille bouteilles f | Flasche Flaschen f | botella botellas f
""")
# French and Spanish: masculine, feminine, and their plurals. German: the stem.
MOODS = _table("""
happy | heureux heureuse heureux heureuses | glücklich | feliz feliz felices felices
tired | fatigué fatiguée fatigués fatiguées | müd | cansado cansada cansados cansadas
rich | riche riche riches riches | reich | rico rica ricos ricas
sick | malade malade malades malades | krank | enfermo enferma enfermos enfermas
""")
LOOKS = _table("""
red | rouge rouge rouges rouges | rot | rojo roja rojos rojas
black | noir noire noirs noires | schwarz | negro negra negros negras
white | blanc blanche blancs blanches | weiß | blanco blanca blancos blancas
green | vert verte verts vertes | grün | verde verde verdes verdes
dirty | sale sale sales sales | schmutzig | sucio sucia sucios sucias
""")
# singular, plural, and for French, German and Spanish the infinitive
VERBS = _table("""
sees see | voit voient voir | sieht sehen sehen | ve ven ver
buys buy | achète achètent acheter | kauft kaufen kaufen | compra compran comprar
finds find | trouve trouvent trouver | findet finden finden | encuentra encuentran encontrar
sells sell | vend vendent vendre | verkauft verkaufen verkaufen | vende venden vender
paints paint | peint peignent peindre | malt malen malen | pinta pintan pintar
washes wash | lave lavent laver | wäscht waschen waschen | lava lavan lavar
hides hide | cache cachent cacher | versteckt verstecken verstecken | esconde esconden esconder
""")
(WANT,) = _table("wants_to want_to | veut veulent | will wollen | quiere quieren")
PLACES = _table("""
in_the_garden | dans_le_jardin | im_Garten | en_el_jardín
in_the_city | dans_la_ville | in_der_Stadt | en_la_ciudad
in_the_forest | dans_la_forêt | im_Wald | en_el_bosque
in_the_village | dans_le_village | im_Dorf | en_el_pueblo
""")
TIMES = _table("""
now | maintenant | jetzt | ahora
sometimes | parfois | manchmal | a_veces
""")
NUMBERS = _table("""
two | deux | zwei | dos
three | trois | drei | tres
""")
THE, A, THE_PLURAL = range(3)  # the determiners after these are NUMBERS


class Phrase(NamedTuple):
    noun: int
    adjective: int | None
    determiner: int


class Meaning(NamedTuple):
    actor: Phrase
    verb: int
    thing: Phrase
    wants: bool
    place: int | None
    time: int | None


def _pick(random: Random, options: Sequence[object], liking: int = 0, chance: float = 1.0) -> int | None:
    """Early options are commoner, and a word's `liking` favours two others."""
    count = len(options)
    weights = [(5 if liking and i in (liking % count, liking * 3 // 2 % count) else 1) / (i + 2) for i in range(count)]
    return random.choices(range(count), weights)[0] if random.random() < chance else None


def draw_meaning(random: Random) -> Meaning:
    def phrase(nouns: Sequence[object], adjectives: Sequence[object], liking: int) -> Phrase:
        noun = _pick(random, nouns, liking) or 0
        return Phrase(noun, _pick(random, adjectives, noun + 1, 0.5), random.choices(range(5), (8, 5, 3, 2, 1))[0])

    actor = phrase(ACTORS, MOODS, 0)
    verb = _pick(random, VERBS, actor.noun + 1) or 0
    thing, place = phrase(THINGS, LOOKS, verb + 2), _pick(random, PLACES, verb + 1, 0.4)
    return Meaning(actor, verb, thing, random.random() < 0.2, place, _pick(random, TIMES, 0, 0.2))


def _phrase(phrase: Phrase, code: str, is_object: bool) -> str:
    plural = phrase.determiner >= THE_PLURAL
    forms = (THINGS if is_object else ACTORS)[phrase.noun][code]
    noun, gender = forms[plural], forms[-1]
    adjective = [] if phrase.adjective is None else (LOOKS if is_object else MOODS)[phrase.adjective][code]
    number = NUMBERS[phrase.determiner - THE_PLURAL - 1][code][0] if phrase.determiner > THE_PLURAL else None
    if code == "en":
        return " ".join([number or ("a" if phrase.determiner == A else "the"), *adjective, noun])
    if code == "de":
        accusative = is_object and gender == "m" and not plural
        the = "die" if plural else "den" if accusative else {"m": "der", "f": "die", "n": "das"}[gender]
        a = "einen" if accusative else "eine" if gender == "f" else "ein"
        strong = {"m": "er", "f": "e", "n": "es"}[gender] if phrase.determiner == A else "e"
        ending = "en" if accusative or phrase.determiner == THE_PLURAL else strong
        return " ".join(
            [number or (a if phrase.determiner == A else the), *(stem + ending for stem in adjective), noun]
        )
    articles = {"fr": ("le la", "un une", "les les"), "es": ("el la", "un una", "los las")}[code]
    feminine = gender == "f"
    article = number or articles[phrase.determiner].split()[feminine]
    elided = code == "fr" and phrase.determiner == THE and noun[0] in "aeiouh"
    return " ".join([f"l'{noun}" if elided else f"{article} {noun}", *adjective[2 * plural + feminine :][:1]])


def say(meaning: Meaning, code: str) -> str:
    plural, forms = meaning.actor.determiner >= THE_PLURAL, VERBS[meaning.verb][code]
    actor, thing = _phrase(meaning.actor, code, False), _phrase(meaning.thing, code, True)
    verb, infinitive = (WANT[code][plural], forms[-1:]) if meaning.wants else (forms[plural], [])
    time, place = ([] if i is None else table[i][code] for i, table in ((meaning.time, TIMES), (meaning.place, PLACES)))
    if code == "de":  # the verb comes second, and an infinitive last
        words = [*([*time, verb, actor] if time else [actor, verb]), thing, *place, *infinitive]
    else:
        words = [*time, actor, verb, *infinitive, thing, *place]
    sentence = " ".join(words)
    return sentence[0].upper() + sentence[1:] + "."


def write(
    folder: Path, sentences: int, test_sentences: int, languages: Sequence[str] = LANGUAGES
) -> tuple[list[str], list[str]]:
    """Write train.xx and line-aligned test.xx, and return them as arguments for --mono and --test."""
    random, meanings = Random(0), dict[Meaning, None]()
    while len(meanings) < sentences * len(languages) + test_sentences:
        meanings[draw_meaning(random)] = None
    pool = random.sample(list(meanings), len(meanings))
    for i, code in enumerate(languages):
        for name, own in (("test", pool[:test_sentences]), ("train", pool[test_sentences + i :: len(languages)])):
            (folder / f"{name}.{code}").write_text("".join(say(meaning, code) + "\n" for meaning in own), "utf-8")
    train, test = ([f"{code}={folder / name}.{code}" for code in languages] for name in ("train", "test"))
    return train, test
