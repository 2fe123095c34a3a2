"""One story, one id, however its address was written and however often it changed."""

from collections import Counter
from collections.abc import Iterable, Sequence

from citydesk.data import slugs
from citydesk.data.urls import Address, canonical_url, is_url, parse_url, wordpress_id

FORMER_ID = "id:"  # among a story's addresses, before the id that a feed gave it
MAX_ADDRESSES = 20  # a story's earlier ones. Some feeds change a link at every request
_KEPT = 8  # claims on one address, or addresses under one key: enough to see that it is ambiguous


class ArticleIndex:
    """Finds a story by its id or by any of its addresses, and names the rows of a source."""

    def __init__(self, ids: Iterable[str] = (), urls: Iterable[str] = ()) -> None:
        # Addresses are kept as `exact_url` writes them, and the latest comes last.
        self._addresses: dict[str, tuple[str, ...]] = {}
        self._claims: dict[str, tuple[str, ...]] = {}
        self._by_key: dict[str, tuple[str, ...]] = {}
        self._by_canonical_key: dict[str, tuple[str, ...]] = {}  # those that say more than that
        self._by_stable_id: dict[str, tuple[str, ...]] = {}
        self._parameters: dict[str, frozenset[str]] = {}  # that sources use, by path
        self._former_ids: dict[str, str] = {}
        self._hosts: Counter[str] = Counter()
        self.add(ids, urls)

    def __contains__(self, article_id: str) -> bool:
        return article_id in self._addresses

    def add(self, ids: Iterable[str], urls: Iterable[str]) -> None:
        """A URL may be several, a line each, with the current one last. Earlier ones stay.

        An address belongs to the latest story that is there now, or else to the last that was.
        """
        for article, lines in zip(ids, urls, strict=True):
            addresses = [parse_url(url) for url in lines.split("\n") if is_url(url)]
            self._former_ids |= dict.fromkeys(former_ids(lines), article)
            if article in self._addresses:
                known, given = self._addresses[article], list(map(str, addresses))
                if {*given} <= {*known} and given[-1:] == [*known[-1:]]:
                    continue  # a story that is only edited takes no address back from another
            else:
                self._addresses[article] = ()
                if is_url(article):
                    own = parse_url(article)
                    if all(own.canonical() != address.canonical() for address in addresses):
                        addresses.insert(0, own)
            for address in addresses:
                self._claim(article, address)

    def rename(self, old: str, new: str) -> None:
        """The story `new` takes over the addresses of `old`, which is no story any more."""
        addresses = self._addresses.pop(old)
        for address in addresses:
            self._claims[address] = tuple(a for a in self._claims[address] if a != old)
        self.add([new], ["\n".join([*addresses, *self._addresses.get(new, ())])])

    def find(self, name: str) -> str | None:
        """The story that a click, a rule or a request means. None unless just one can be meant."""
        if name in self._addresses:
            return name
        if name in self._former_ids:
            return self._former_ids[name]
        if not (self._addresses and is_url(name)):
            return None
        address = parse_url(name)
        return (
            self._owner(str(address))
            or self._find_page(address)
            or self._find_parent(address)
            or self._find_renamed(address)
            or self._find_shortlink(address)
        )

    def identify(self, article_id: str, url: str) -> str:
        """The id that a source's row goes under. Either may be empty. Add it before the next."""
        name = article_id or url
        if name in self._former_ids and name not in self:
            return self._former_ids[name]
        if not is_url(name) or (name in self and not url):
            return name
        link = parse_url(url if is_url(url) else name)
        address = link if name == str(link.canonical()) else parse_url(name)
        exact, plain = str(address), str(address.canonical())
        if address != link:  # an id of its own, which only looks like an address
            if exact in self:
                return exact
            return self._at(address) or (
                plain if plain in self._claims.get(str(link), ()) else exact
            )
        if known := self._at(address):
            return known
        is_shared = plain in self or self._at(address.canonical()) or self._decorated(address)
        if not is_shared and article_id != exact:
            return plain
        # Another story may have this for its id, from an address that says more.
        return f"{exact}#" if self._addresses.get(exact) else exact

    def identify_all(self, ids: Sequence[str], urls: Sequence[str]) -> list[str]:
        """`identify` for the rows of one source, whose distinct ids stay distinct."""
        stories = [self.identify(*row) for row in zip(ids, urls, strict=True)]
        rows = Counter(stories)
        stories = [
            own if rows[story] > 1 else story for own, story in zip(ids, stories, strict=True)
        ]
        return stories if len(set(stories)) == len(ids) else list(ids)

    def replaces(self, article_id: str, url: str) -> str | None:
        """The story at this URL whose id is only that address, which this row takes over."""
        if not article_id or not is_url(url):
            return None
        address = parse_url(url)
        if is_url(article_id) and parse_url(article_id).canonical() == address.canonical():
            return None
        for known in self._alike(address):
            for story in self._claims[known]:
                is_its_id = is_url(story) and canonical_url(story) == canonical_url(known)
                is_there = self._addresses[story][-1] == known and _same(known, address)
                if is_its_id and is_there and story != article_id:
                    return story
        return None

    def clues(self, article_id: str) -> set[str]:
        """A name that finds this story holds one of these, in lower case."""
        clues = {article_id}
        for address in map(parse_url, self._addresses[article_id]):
            path = _without_host(address.canonical())
            clues.add(slugs.stable_id(path) or article_id)
            clues.update([address.path] if address.path != "/" else (v for _, v in address.query))
        return {clue.lower() for clue in clues}

    def _claim(self, article: str, address: Address) -> None:
        exact, key, canonical = str(address), _key(address), address.canonical()
        self._hosts[address.host] += exact not in self._claims
        if key == "/":
            return  # a placeholder: the home page is no article
        _append(self._claims, exact, article)
        _append(self._by_key, key, exact)
        earlier = self._addresses[article][-MAX_ADDRESSES:]
        self._addresses[article] = (*(a for a in earlier if a != exact), exact)
        if canonical != address and _key(canonical) != "/":
            _append(self._by_canonical_key, _key(canonical), exact)
        if address.query:
            path, names = address.path.lower(), {name for name, _ in address.query}
            self._parameters[path] = self._parameters.get(path, frozenset()) | names
        path = _without_host(canonical)
        has_own_id = article in path and article in slugs.tokens(path) and slugs.may_be_id(article)
        if stable_id := article if has_own_id else slugs.stable_id(path):
            _append(self._by_stable_id, stable_id, exact)

    def _owner(self, exact: str) -> str | None:
        claims = self._claims.get(exact, ())
        for article in reversed(claims):
            if self._addresses[article][-1] == exact:
                return article
        return claims[-1] if claims else None

    def _only_owner(self, addresses: Iterable[str]) -> str | None:
        owners = set(map(self._owner, addresses))
        return owners.pop() if len(owners) == 1 else None

    def _may_be_own(self, host: str) -> bool:
        """A source that lists mostly paths does not say where the site is."""
        return not host or host in self._hosts or 2 * self._hosts[""] > self._hosts.total()

    def _on_host(self, addresses: Sequence[str], host: str) -> list[str]:
        """Either side may have been exported without its host."""
        hosts = (f"{host}/", "/") if addresses and self._may_be_own(host) else ()
        return [address for address in addresses if not host or address.startswith(hosts)]

    def _alike(self, address: Address) -> list[str]:
        return self._on_host(self._by_key.get(_key(address), ()), address.host)

    def _decorated(self, address: Address) -> list[str]:
        """Those with this canonical form and something more, such as a feed's parameter."""
        key = _key(address.canonical())
        return self._on_host(self._by_canonical_key.get(key, ()), address.host)

    def _at(self, address: Address) -> str | None:
        same = (known for known in self._alike(address) if _same(known, address))
        return self._owner(str(address)) or self._only_owner(same)

    def _find_page(self, address: Address) -> str | None:
        """In any case of letters, and with parameters that no source uses on this path."""
        used = self._parameters.get(address.path.lower(), frozenset())
        query = tuple(pair for pair in address.query if pair[0] in used)
        if not query and address.canonical().query:
            return None
        address = address._replace(query=query)
        for form in dict.fromkeys((address, address._replace(is_amp=False), address.page())):
            if alike := self._alike(form):
                recased = (a for a in alike if slugs.is_recased(form.path, parse_url(a).path))
                return self._at(form) or self._only_owner(recased)
        decorated = self._decorated(address)
        if all(_includes(parse_url(known), address) for known in decorated):
            return self._only_owner(decorated)
        return None

    def _find_parent(self, address: Address) -> str | None:
        path = address.path
        for _ in range(3):  # /story/2/comment-page-3/print
            if self._alike(address._replace(path=path)) or not (parent := slugs.parent_path(path)):
                break
            # Where a source lists /column/2 as a story, /column/3 is one too.
            if path.rpartition("/")[2].isdigit() and self._at(address._replace(path=f"{parent}/2")):
                break
            if found := self._find_page(address._replace(path=parent)):
                return found
            path = parent
        return None

    def _find_renamed(self, address: Address) -> str | None:
        path = _without_host(address.canonical())
        stable_id = slugs.stable_id(path)
        for token in [stable_id] if stable_id else slugs.tokens(path):
            known = self._on_host(self._by_stable_id.get(token, ()), address.host)
            if not (story := self._only_owner(known)):
                continue
            # A number in a headline is no id, so most of the site's addresses must have one.
            if story == token or 2 * len(self._by_stable_id) > len(self._by_key):
                others = [other for other in map(parse_url, known) if other.path != address.path]
                if any(slugs.is_renamed(path, _without_host(other), token) for other in others):
                    return story
        return None

    def _find_shortlink(self, address: Address) -> str | None:
        post = wordpress_id(f"{address.path}?p={dict(address.query).get('p')}")
        return post if post in self._addresses and self._may_be_own(address.host) else None


def former_ids(lines: str) -> list[str]:
    found = lines.split("\n") if FORMER_ID in lines else ()
    return [line.removeprefix(FORMER_ID) for line in found if line.startswith(FORMER_ID)]


def _append(lists: dict[str, tuple[str, ...]], key: str, value: str) -> None:
    earlier = lists.get(key)
    lists[key] = (*(v for v in earlier[-_KEPT:] if v != value), value) if earlier else (value,)


def _without_host(address: Address) -> str:
    return str(address)[len(address.host) :]


def _key(address: Address) -> str:
    if not any(address[2:]):
        return address.path.lower()
    return address.path.lower() + _without_host(address)[len(address.path) :]


def _same(known: str, address: Address) -> bool:
    """But for the host."""
    return known[known.index("/") :] == _without_host(address)


def _includes(known: Address, address: Address) -> bool:
    """Whether the address only leaves something out, and contradicts nothing."""
    is_other_part = known.fragment and address.fragment not in ("", known.fragment)
    return set(address.query) <= set(known.query) and not is_other_part
