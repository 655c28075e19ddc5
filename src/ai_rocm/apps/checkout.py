"""A git checkout that moves between commits and keeps the user's edits, with or without git on the PC."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from dulwich.errors import NotGitRepository
from dulwich.file import FileLocked
from dulwich.graph import can_fast_forward
from dulwich.index import Index, IndexEntry, validate_path, validate_path_element_ntfs
from dulwich.object_store import iter_tree_contents
from dulwich.objects import S_ISGITLINK, ObjectID, TreeEntry
from dulwich.refs import HEADREF, Ref
from dulwich.repo import Repo, UnsupportedExtension

from ai_rocm.apps.installed import Move
from ai_rocm.apps.merging import merged
from ai_rocm.errors import AiRocmError
from ai_rocm.files import is_link, link_or_copy, patiently, remove_tree, write_atomic
from ai_rocm.layout import WINDOWS
from ai_rocm.solving import builtin_git, git


class _Edit(NamedTuple):
    entry: TreeEntry
    content: bytes | None  # None deletes the file


def is_checkout(folder: Path) -> bool:
    return (folder / ".git").exists()


@contextmanager
def _opened(folder: Path) -> Iterator[Repo]:
    try:
        with Repo(folder) as repo:
            yield repo
    except (KeyError, NotGitRepository, UnsupportedExtension, FileLocked) as error:
        raise AiRocmError(
            f"ai-rocm cannot work on the git history in {folder}",
            evidence=[f"{type(error).__name__}: {error}"],
            hint="Update that folder with git itself, then run `ai-rocm app install` for the app.",
            code="git-failed",
        ) from error


def head(folder: Path) -> str:
    with _opened(folder) as repo:
        return repo.head().decode()


def _setting(repo: Repo, section: tuple[bytes, bytes], name: bytes) -> str:
    with suppress(KeyError):
        return repo.get_config().get(section, name).decode()
    return ""


def _followed(repo: Repo) -> tuple[str, str]:
    """The remote, and its branch. A checkout that is on no branch follows the default one."""
    section = (b"branch", repo.refs.follow(HEADREF)[0][-1].removeprefix(b"refs/heads/"))
    branch = _setting(repo, section, b"merge").removeprefix("refs/heads/")
    return _setting(repo, section, b"remote") or builtin_git.ORIGIN, branch or "HEAD"


def address(folder: Path) -> str:
    """Where it was cloned from, with any password. Empty if from nowhere."""
    with _opened(folder) as repo:
        return _setting(repo, (b"remote", _followed(repo)[0].encode()), b"url")


def _fetch(folder: Path) -> None:
    with _opened(folder) as repo:
        remote = _followed(repo)[0]
    if not (location := address(folder)):
        raise AiRocmError(f"{folder} was not cloned from anywhere, so it has no updates", code="git-failed")
    git.fetch(folder, remote, location)


def newest(folder: Path) -> str:
    """Asks the remote. Refuses to leave commits of the user's own behind."""
    _fetch(folder)
    with _opened(folder) as repo:
        here, there = repo.head(), repo.refs[Ref("refs/remotes/{}/{}".format(*_followed(repo)).encode())]
        if here == there or can_fast_forward(repo, here, there):
            return there.decode()
        if can_fast_forward(repo, there, here):
            return here.decode()
    raise AiRocmError(
        f"{folder} has commits that its makers' branch has not",
        hint="Merge them with `git pull`, then run `ai-rocm app install` for the app.",
        code="own-commits",
    )


def _entries(repo: Repo, commit: str) -> dict[str, TreeEntry]:
    entries = list(iter_tree_contents(repo.object_store, builtin_git.tree_of(repo, commit)))
    if wrong := [
        os.fsdecode(each.path) for each in entries if not validate_path(each.path, validate_path_element_ntfs)
    ]:
        raise AiRocmError(f"Commit {commit[:8]} has paths that no checkout may hold", evidence=wrong)
    return {os.fsdecode(each.path): each for each in entries}


def submodules(folder: Path, commit: str) -> dict[str, str]:
    with _opened(folder) as repo:
        entries = _entries(repo, commit)
    return {name: each.sha.decode() for name, each in entries.items() if S_ISGITLINK(each.mode)}


def moves_to(root: Path, folder: str, commit: str) -> list[Move]:
    """With those of its submodules, whose commits are fetched for it."""
    if (before := head(root / folder)) == commit:
        return []
    moves, earlier = [Move(folder, before, commit)], submodules(root / folder, before)
    for name, wanted in submodules(root / folder, commit).items():
        inner = Path(folder, name).as_posix()
        if is_checkout(root / inner) and head(root / inner) == earlier.get(name) != wanted:
            _fetch(root / inner)
            moves += moves_to(root, inner, wanted)
    return moves


def _on_disk(path: Path) -> bytes | None:
    if path.is_symlink():
        return os.fsencode(os.readlink(path))
    return path.read_bytes() if path.is_file() else None


def _plain(content: bytes) -> bytes:
    """git for Windows changes the line endings as it checks out, and that is no edit."""
    return content if b"\0" in content else content.replace(b"\r\n", b"\n")


def _updated(base: bytes, yours: bytes, theirs: bytes) -> bytes | None:
    if _plain(yours) == _plain(theirs):
        return yours
    if yours == base:
        return theirs
    is_edited = _plain(yours) != _plain(base)
    result = merged(_plain(base), _plain(yours), _plain(theirs)) if is_edited else _plain(theirs)
    had_crlf = _plain(yours) != yours
    return result.replace(b"\n", b"\r\n") if result and had_crlf and b"\0" not in result else result


def _is_blocked(folder: Path, name: str, going: set[str]) -> bool:
    """By a folder where the file must be, or a file where its folder must be."""
    path = folder / name
    if path.is_dir() and not path.is_symlink():
        inside = (each.relative_to(folder).as_posix() for each in path.rglob("*") if not each.is_dir())
        return any(each not in going for each in inside)
    return any((folder / each).is_file() and each.as_posix() not in going for each in Path(name).parents)


def _edits(repo: Repo, folder: Path, move: Move) -> dict[str, _Edit]:
    """What is still to do, so that a move that was cut short can be made again. Deletions come first."""
    old, new = (
        {name: each for name, each in _entries(repo, commit).items() if not S_ISGITLINK(each.mode)}
        for commit in (move.before, move.after)
    )
    going, edits, clashes = old.keys() - new.keys(), {}, []
    # Where letter case does not count, a file whose name changes only in that is one file.
    respelt = {os.path.normcase(name) for name in going} & {os.path.normcase(name) for name in new}
    for name in (*sorted(going), *(name for name in new if new[name] != old.get(name))):
        base, theirs = (repo[side[name].sha].as_raw_string() if name in side else None for side in (old, new))
        yours = _on_disk(folder / name)
        if theirs is None:
            if yours is not None and _plain(yours) != _plain(base or b""):
                clashes.append(name)
            elif yours is not None:
                edits[name] = _Edit(old[name], None)
        elif yours is None or os.path.normcase(name) in respelt:
            edits[name] = _Edit(new[name], theirs)
            if _is_blocked(folder, name, going):
                clashes.append(name)
        elif (content := _updated(base or b"", yours, theirs)) is None:
            clashes.append(name)
        else:
            edits[name] = _Edit(new[name], content)
    if clashes:
        raise AiRocmError(
            f"Your own changes in {folder} clash with the other version's",
            evidence=clashes,
            hint="Move these files out of that folder, and run the same command again.",
            code="edits-clash",
        )
    return edits


def check_move(root: Path, move: Move) -> None:
    """Raises if it would lose an edit."""
    with _opened(root / move.folder) as repo:
        _edits(repo, root / move.folder, move)


def _write(folder: Path, name: str, edit: _Edit) -> None:
    path = folder / name
    if edit.content is None:
        patiently(lambda: path.unlink(missing_ok=True))
        with suppress(OSError):
            for parent in list(Path(name).parents)[:-1]:
                if not is_link(folder / parent):  # Windows would remove a junction to the user's models.
                    (folder / parent).rmdir()
    elif stat.S_ISLNK(edit.entry.mode) and not WINDOWS:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(os.fsdecode(edit.content))
    else:
        write_atomic(path, edit.content, executable=bool(edit.entry.mode & stat.S_IXUSR))


def _write_index(repo: Repo, old: dict[str, TreeEntry], new: dict[str, TreeEntry]) -> None:
    """Under another name first, so that a kill leaves no lock of git's behind."""
    path = Path(repo.index_path())
    staged = path.with_name(f"index.{os.urandom(4).hex()}")
    entries = dict(Index(path).items()) if path.exists() else {}
    for name in old.keys() - new.keys():
        entries.pop(old[name].path, None)
    for name, entry in new.items():
        if entry != old.get(name):
            # With no date and no size, git reads the file to see whether it is edited.
            entries[entry.path] = IndexEntry((0, 0), (0, 0), 0, 0, entry.mode, 0, 0, 0, entry.sha)
    index = Index(staged, read=False)
    index.update(entries)
    index.write()
    patiently(lambda: staged.replace(path))


def make_move(root: Path, move: Move) -> bool:
    """HEAD moves last. False, with nothing done, if the user has meanwhile taken it elsewhere."""
    folder = root / move.folder
    if not is_checkout(folder) or head(folder) != move.before:
        return is_checkout(folder) and head(folder) == move.after
    with _opened(folder) as repo:
        for name, edit in _edits(repo, folder, move).items():
            _write(folder, name, edit)
        _write_index(repo, _entries(repo, move.before), _entries(repo, move.after))
    _add_submodules(folder, move)
    with _opened(folder) as repo:
        repo.refs[HEADREF] = ObjectID(move.after.encode())
    return True


def _add_submodules(folder: Path, move: Move) -> None:
    earlier = submodules(folder, move.before)
    addresses = builtin_git.submodule_addresses(folder, address(folder))
    for name, commit in submodules(folder, move.after).items():
        if name not in earlier and name in addresses and not is_checkout(folder / name):
            with arriving(folder / name) as staged:
                builtin_git.clone(addresses[name], commit, staged, with_history=True)


@contextmanager
def arriving(target: Path) -> Iterator[Path]:
    """Where to make a folder, which gets its name only when it is whole."""
    # Apps pass over a folder with this ending when they look for extensions.
    staged = target.with_name(f".{target.name}.ai-rocm.disabled")
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_tree(staged)
    try:
        yield staged
        if target.is_dir():
            target.rmdir()
        patiently(lambda: staged.rename(target))
    finally:
        remove_tree(staged)


def preview(root: Path, folder: str, moves: dict[str, Move], copy: Path) -> None:
    """The checkout's tracked files, with the user's edits, as they will be after the moves."""
    source, target, present = root / folder, copy / folder, head(root / folder)
    move = moves.get(folder, Move(folder, present, present))
    # A build of the app itself may take its version from the history.
    builtin_git.borrow_history(source, target, move.after)
    with _opened(source) as repo, _opened(target) as twin:
        edits, entries = _edits(repo, source, move), _entries(repo, move.after)
        for name in entries:
            if name in edits:
                _write(target, name, edits[name])
            elif (source / name).is_file():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                link_or_copy(os.path.realpath(source / name), str(target / name))
        _write_index(twin, {}, entries)
    for name in submodules(source, move.after):
        if is_checkout(source / name):
            preview(root, Path(folder, name).as_posix(), moves, copy)
