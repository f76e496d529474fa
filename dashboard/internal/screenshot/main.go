// Screenshot turns a terminal's screen, as `tmux capture-pane -e -N -p` prints
// it, into an SVG picture. docs/screenshot.sh uses it.
package main

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
)

// In pixels.
const (
	cellWidth  = 9
	cellHeight = 18
	margin     = 12
)

const (
	ink   = "#d8d8d8"
	paper = "#151515"
)

const reverse = 7

// pen is the state that SGR sequences set.
type pen struct {
	color, ground string
	attributes    [10]bool // by their SGR numbers
}

// run is text in one pen: ASCII, or one other character, which a viewer's font
// may give any width.
type run struct {
	pen
	text               string
	column, row, width int
}

func main() {
	captured, err := io.ReadAll(os.Stdin)
	if err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
	fmt.Print(picture(read(string(captured))))
}

func read(captured string) (runs []run) {
	p, column, row := pen{color: ink}, 0, 0
	for captured != "" {
		if sequence, ok := strings.CutPrefix(captured, "\x1b["); ok {
			sequence, captured, _ = strings.Cut(sequence, "m")
			p.apply(strings.Split(sequence, ";"))
			continue
		}
		cluster, width := styled.Cluster(captured)
		captured = captured[len(cluster):]
		switch last := len(runs) - 1; {
		case cluster == "\n":
			column, row = 0, row+1
		case column > 0 && runs[last].pen == p && len(cluster) == 1 && len(runs[last].text) == runs[last].width,
			column > 0 && runs[last].pen == p && cluster == "─" && strings.HasPrefix(runs[last].text, cluster):
			runs[last].text, runs[last].width = runs[last].text+cluster, runs[last].width+1
		default:
			runs = append(runs, run{p, cluster, column, row, width})
		}
		column += width
	}
	return runs
}

func (p *pen) apply(parameters []string) {
	number := func(i int) int {
		n, _ := strconv.Atoi(parameters[i]) // none means 0
		return n
	}
	for i := 0; i < len(parameters); i++ {
		switch code := number(i); {
		case code == 0:
			*p = pen{color: ink}
		case code < len(p.attributes):
			p.attributes[code] = true
		case code == 38 && i+2 < len(parameters):
			p.color, i = tcell.PaletteColor(number(i+2)).CSS(), i+2
		case code == 48 && i+2 < len(parameters):
			p.ground, i = tcell.PaletteColor(number(i+2)).CSS(), i+2
		case code == 39:
			p.color = ink
		case code == 49:
			p.ground = ""
		}
	}
}

func picture(runs []run) string {
	var grounds, texts strings.Builder
	columns, rows := 0, 0
	for _, r := range runs {
		columns, rows = max(columns, r.column+r.width), r.row+1
		x, y := margin+r.column*cellWidth, margin+r.row*cellHeight
		if r.attributes[reverse] {
			r.color, r.ground = cmp.Or(r.ground, paper), r.color
		}
		if r.ground != "" {
			fmt.Fprintf(&grounds, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y,
				r.width*cellWidth, cellHeight, r.ground)
		}
		if strings.TrimSpace(r.text) != "" {
			fmt.Fprintf(&texts, `<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`+"\n",
				x, y+cellHeight-4, r.width*cellWidth, r.color, r.font(), html.EscapeString(strings.ReplaceAll(r.text, " ", "\u00a0")))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d"
 font-size="15" font-family="'DejaVu Sans Mono',Menlo,Consolas,monospace">
<rect width="100%%" height="100%%" rx="8" fill="%s"/>
<g shape-rendering="crispEdges">
%s</g>
%s</svg>
`, columns*cellWidth+2*margin, rows*cellHeight+2*margin, paper, grounds.String(), texts.String())
}

func (p pen) font() (attributes string) {
	for code, attribute := range []string{1: ` font-weight="bold"`, 3: ` font-style="italic"`, 4: ` text-decoration="underline"`} {
		if p.attributes[code] {
			attributes += attribute
		}
	}
	return attributes
}
