package shell

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// Nothing can be proved about an arbitrary command. The paths and hosts that it names are
// still recorded, so that deny rules and protected files stop the obvious attempts.

func (c *call) mentions() {
	name := path.Base(c.name.text)
	operands := slices.DeleteFunc(slices.Clone(c.args), word.isFlag)
	for _, w := range c.written(name, operands) {
		if !w.known() || c.folder == unknownFolder || !c.countStep() {
			continue
		}
		if file, err := c.resolve(w.text); err == nil {
			deep := name == "rm" || name == "mv" && !w.is(operands[len(operands)-1].text)
			c.Writes = append(c.Writes, Write{Path: file, Mention: true, Deep: deep})
		}
	}
	if oneOf(name, "rm rmdir unlink touch mkdir chmod chown chgrp tee truncate shred") {
		return
	}
	for _, w := range c.args {
		if _, value, assigned := strings.Cut(w.text, "="); assigned && !strings.Contains(w.text, "://") {
			w.text = value
		}
		if file, ok := c.existing(word{text: strings.TrimPrefix(w.text, "@"), kind: w.kind}); ok {
			c.Reads = append(c.Reads, Read{Path: file, Depth: Mention})
		}
		if host := hostIn(name, w); host != "" {
			c.Hosts = append(c.Hosts, host)
		}
	}
	if oneOf(name, "sudo doas env xargs timeout nice ionice setsid watch flock chroot unshare strace busybox time exec npx") {
		c.indirectCommands()
	}
}

// hostIn returns the host of a URL. Some programs take one with no scheme.
func hostIn(program string, w word) string {
	written := w.text
	if oneOf(program, "curl wget http https") && !w.isFlag() && !strings.Contains(written, "://") && strings.ContainsAny(written, ".:") {
		written = "http://" + written
	}
	if address, err := url.Parse(written); err == nil && w.known() && address.Scheme != "" {
		return address.Host
	}
	return ""
}

func (c *call) written(name string, operands []word) []word {
	inPlace := slices.ContainsFunc(c.args, func(w word) bool {
		return strings.HasPrefix(w.text, "-i") || strings.HasPrefix(w.text, "--in-place")
	})
	switch {
	case len(operands) == 0:
	case oneOf(name, "rm rmdir unlink touch mkdir chmod chown chgrp tee truncate shred mv"):
		return operands
	case oneOf(name, "cp ln install rsync"):
		return operands[len(operands)-1:]
	case name == "sed" && inPlace:
		return operands[1:]
	}
	return nil
}

// indirectCommands takes each argument for the start of a command, since it is not known
// which of them are the wrapper's own.
func (c *call) indirectCommands() {
	words := texts(c.args)
	for at := range min(len(words), maxNested) {
		c.Commands = append(c.Commands, Command{Role: Indirect, Words: words[at:], Loss: c.loss(words[at:])})
	}
}
