//go:build integration

package testbed

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Browser is a tab of a headless Chromium. A script's error, or a breach of a page's policy, fails the test.
type Browser struct {
	bed *Bed
	ctx context.Context
}

// Browser starts one. A missing Chromium fails the test.
func (b *Bed) Browser() *Browser {
	b.t.Helper()
	ctx, end := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.UserDataDir(b.Mkdir("chromium")), chromedp.NoInheritEnv, chromedp.Env(b.Env...), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, _ = chromedp.NewContext(ctx)
	b.t.Cleanup(end)
	b.check(chromedp.Do(ctx))
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				b.t.Errorf("the page says: %s", message)
			}
		}
	}()
	b.t.Cleanup(func() { end(); <-heard })
	return &Browser{b, ctx}
}

func perform[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](b *Browser, action chromedp.Action[T]) T {
	b.bed.t.Helper()
	value, err := perform(b, action)
	b.bed.check(err)
	return value
}

// Eval returns the value of a script, as text.
func (b *Browser) Eval(script string) string {
	b.bed.t.Helper()
	return must(b, chromedp.Evaluate[string]("String("+script+")"))
}

// Open goes to an address, which may be relative to the page's base.
func (b *Browser) Open(address string) {
	b.bed.t.Helper()
	must(b, chromedp.Navigate(b.Eval(fmt.Sprintf("new URL(%q, document.baseURI)", address))))
}

// Text is what the first element that matches shows; empty if there is none, or while a page loads.
func (b *Browser) Text(selector string) string {
	text, _ := perform(b, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector)))
	return text
}

// Shows waits until an element has some texts.
func (b *Browser) Shows(selector string, texts ...string) {
	b.bed.t.Helper()
	shown := false
	defer func() {
		if !shown {
			b.bed.t.Logf("the page shows:\n%s", b.Text("body"))
		}
	}()
	for _, text := range texts {
		b.bed.Until(fmt.Sprintf("%s shows %q", selector, text), func() bool { return strings.Contains(b.Text(selector), text) })
	}
	shown = true
}

// Press clicks the link or button of that label within an element, once it is there and the page's script has run.
func (b *Browser) Press(within, label string) {
	b.bed.t.Helper()
	script := fmt.Sprintf(`{
		const found = document.readyState == "complete" &&
			[...document.querySelectorAll(%q)].find((e) => e.innerText.startsWith(%q) && e.checkVisibility() && !e.disabled);
		if (found) found.click();
		Boolean(found);
	}`, within+" :is(a[href], button)", label)
	b.bed.Until(label+" can be pressed in "+within, func() bool {
		pressed, _ := perform(b, chromedp.Evaluate[bool](script))
		return pressed
	})
}

// Type sends keys to a field.
func (b *Browser) Type(selector, keys string) {
	b.bed.t.Helper()
	b.Eval(fmt.Sprintf("document.querySelector(%q).focus()", selector))
	must(b, chromedp.KeyEvent(keys))
}

// Emulate sets the window's size, and its colour scheme: light or dark.
func (b *Browser) Emulate(width, height int64, scheme string) {
	b.bed.t.Helper()
	must(b, chromedp.EmulateViewport(width, height))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	b.bed.check(err)
}

// Screenshot saves the whole page as a PNG file.
func (b *Browser) Screenshot(path string) {
	b.bed.t.Helper()
	b.bed.check(os.MkdirAll(filepath.Dir(path), 0o755))
	b.bed.check(os.WriteFile(path, must(b, chromedp.FullScreenshot(100)), 0o644))
}
