package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
)

// signer replaces the agent's unsigned commits with signed copies, in the scratch repository. A confined agent cannot reach a
// key, so its git signs nothing. A copy differs from its original only in its signature and in the names of its parents.
type signer struct {
	snapshot
	branch Branch
	known  signatures
	// published lists tips that the remote has had, besides those that it has now.
	published []string
	// ours lists the tips at which the remote may have copies that known lacks, as when a terminal was lost.
	ours []string
}

// sign returns the signed copy of each commit that tips lead to and that needs one. Repeating it gives the same copies.
func (s signer) sign(ctx context.Context, tips ...string) (copies map[string]string, err error) {
	if signs, err := s.signs(ctx); err != nil || !signs {
		return nil, err
	}
	originals, err := s.unsigned(ctx, tips)
	if err != nil || len(originals) == 0 {
		return nil, err
	}
	onRemote, err := s.signedOnRemote(ctx, tips)
	if err != nil {
		return nil, err
	}
	copies = map[string]string{}
	for _, original := range originals {
		wanted := original
		wanted.parents = withNew(nil, replaced(original.parents, copies)...)
		signed, err := s.copyOf(ctx, wanted, onRemote)
		if err != nil {
			return nil, err
		}
		copies[original.name] = signed.name
		if s.known[original.name].Commit != signed.name {
			s.known[original.name] = signedCopy{Commit: signed.name, Object: []byte(signed.text)}
		}
	}
	return copies, s.known.save(s.branch.Records)
}

func replaced(commits []string, copies map[string]string) []string {
	commits = slices.Clone(commits)
	for n, commit := range commits {
		commits[n] = cmp.Or(copies[commit], commit)
	}
	return commits
}

// unsigned returns the commits to sign, parents first. A commit that has a signature, or that came from elsewhere, may be a
// person's. It keeps its name, and therefore so do its ancestors.
func (s signer) unsigned(ctx context.Context, tips []string) ([]commitObject, error) {
	tracking, err := s.branch.own().Run(ctx, "for-each-ref", "--format=%(objectname)", "refs/remotes/")
	if err != nil {
		return nil, err
	}
	shared := slices.Concat(slices.Collect(maps.Values(s.origin)), strings.Fields(tracking), s.published, s.ours, []string{s.branch.Base})
	names, err := s.between(ctx, shared, tips)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	commits, err := s.readCommits(ctx, names...)
	if err != nil {
		return nil, err
	}
	from := s.branch.provenance()
	unfetched, err := s.between(ctx, slices.Concat(shared, from.fetched), tips)
	if err != nil {
		return nil, err
	}
	// A reflog can be missing, as when a linked worktree has been removed. The committer then tells whose a commit is.
	self := parseIdentity(s.self(ctx))
	var unsigned []commitObject
	kept := map[string]bool{}
	for _, c := range commits { // Children come first.
		byUs := parseIdentity(c.committer).email == self.email
		agents := from.made[c.name] || byUs && slices.Contains(unfetched, c.name)
		if agents && !c.signed && !kept[c.name] {
			unsigned = append(unsigned, c)
			continue
		}
		for _, parent := range c.parents {
			kept[parent] = true
		}
	}
	slices.Reverse(unsigned)
	return unsigned, nil
}

// signedOnRemote returns the signed commits of our branch and its base that tips lack, by their content.
func (s signer) signedOnRemote(ctx context.Context, tips []string) (map[string]commitObject, error) {
	names, err := s.between(ctx, tips, append([]string{s.baseTip()}, s.ours...))
	if err != nil {
		return nil, err
	}
	commits, err := s.readCommits(ctx, names...)
	signed := map[string]commitObject{}
	for _, c := range commits {
		if c.signed {
			signed[c.content()] = c
		}
	}
	return signed, err
}

// copyOf returns a signed commit with the content of wanted. It signs only if there is none yet.
func (s signer) copyOf(ctx context.Context, wanted commitObject, onRemote map[string]commitObject) (commitObject, error) {
	if pushed, ok := onRemote[wanted.content()]; ok {
		return pushed, nil
	}
	if known, ok := s.known[wanted.name]; ok {
		if earlier := parseCommit(known.Commit, string(known.Object)); slices.Equal(earlier.parents, wanted.parents) {
			_, err := s.feed(ctx, earlier.text, "hash-object", "-t", "commit", "-w", "--stdin")
			return earlier, err
		}
	}
	name, err := s.commitAs(ctx, wanted)
	if err != nil {
		return commitObject{}, err
	}
	made, err := s.readCommits(ctx, name)
	if err != nil {
		return commitObject{}, err
	}
	return made[0], nil
}

// commitAs makes a commit with the content of wanted, and signs it if `git commit` would.
func (s signer) commitAs(ctx context.Context, wanted commitObject) (string, error) {
	g := s.with(parseIdentity(wanted.author).as("AUTHOR")...).with(parseIdentity(wanted.committer).as("COMMITTER")...)
	g = g.configured("i18n.commitEncoding=" + wanted.encoding)
	if key, _ := s.Run(ctx, "config", "user.signingkey"); key == "" && s.signsWithGnuPG(ctx) {
		// Git would look for a key of the committer's, and an agent may have committed under any name.
		self := parseIdentity(s.self(ctx))
		g = g.configured("user.signingkey=" + self.name + " <" + self.email + ">")
	}
	return g.signedCommit(ctx, wanted.tree, wanted.message, wanted.parents)
}

// self returns the committer of our own commits.
func (s signer) self(ctx context.Context) string {
	ident, _ := s.identified(ctx).Run(ctx, "var", "GIT_COMMITTER_IDENT") // An empty one matches nobody.
	return ident
}

func (s signer) signsWithGnuPG(ctx context.Context) bool {
	format, _ := s.Run(ctx, "config", "gpg.format")
	return format != "ssh"
}

// signWork makes the head, and the commits that are being merged, their signed copies. Everything after it compares the sandbox
// with the remote, which knows only the copies. The sandbox's branch follows at the next settle.
func (y *syncer) signWork(ctx context.Context) error {
	s := signer{
		snapshot: y.snapshot, branch: y.branch, known: y.signatures,
		published: slices.Concat(y.ledger.Gone, y.ledger.Seen[y.baseBranch], y.ledger.Seen[y.Name]),
		ours:      []string{y.remote, y.Pushed, y.Landed},
	}
	tips := withNew(nil, append([]string{y.head}, y.merged...)...)
	copies, err := s.sign(ctx, tips...)
	if err != nil || len(copies) == 0 {
		return err
	}
	for original, signed := range copies {
		if slices.Contains(y.ledger.AutoCommits, original) {
			y.ledger.AutoCommits = withNew(y.ledger.AutoCommits, signed)
		}
	}
	if err := errors.Join(y.saveLedger(), y.store(ctx, replaced(tips, copies)...)); err != nil {
		return err
	}
	y.unsignedHead = y.head
	y.head, y.merged = cmp.Or(copies[y.head], y.head), replaced(y.merged, copies)
	return nil
}

// checkedOut is the commit that the sandbox's HEAD names.
func (y *syncer) checkedOut() string { return cmp.Or(y.unsignedHead, y.head) }

// asSigned returns the signed copy of a commit, or the commit itself if it has none.
func (y *syncer) asSigned(ctx context.Context, commit string) string {
	if signed := y.signatures[commit].Commit; y.has(ctx, signed) {
		return signed
	}
	return commit
}

// noteGone records the tips that the remote once had and no longer leads to. Their commits are not ours to sign.
func (y *syncer) noteGone(ctx context.Context, former []string) error {
	gone, err := y.between(ctx, slices.Collect(maps.Values(y.origin)), former)
	for _, tip := range former {
		if slices.Contains(gone, tip) {
			y.ledger.Gone = withNew(y.ledger.Gone, tip)
		}
	}
	return err
}
