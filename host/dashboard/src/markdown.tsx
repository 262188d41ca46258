import MarkdownIt from 'markdown-it';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';

/** A longer text is shown as it is, so that no answer can keep the page busy. */
const MOST_CHARS = 200_000;

// HTML stays text. An image would tell its host that the page was opened, so it becomes a link.
const markdown = new MarkdownIt({ html: false, breaks: true }).disable('image');
markdown.validateLink = (url): boolean => /^(https?:\/\/|mailto:)/i.test(url);
markdown.core.ruler.push('crew', ({ tokens }) => {
  for (const token of tokens.flatMap((each) => [each, ...(each.children ?? [])])) {
    if (token.type === 'link_open')
      token.attrs = [
        ...token.attrs!.filter(([name]) => name === 'href'),
        ['target', '_blank'],
        ['rel', 'noopener noreferrer'],
        ['title', token.attrGet('href')!],
      ];
    // The page's policy forbids the inline style with which a column is aligned.
    if (token.type === 'th_open' || token.type === 'td_open') token.attrs = null;
  }
});

/** A worker's answer. */
export function Markdown({ text }: { text: string }): VNode {
  const html = useMemo(() => (text.length > MOST_CHARS ? undefined : markdown.render(text)), [text]);
  return html === undefined ? (
    <p class="text">{text}</p>
  ) : (
    <div class="text markdown" dangerouslySetInnerHTML={{ __html: html }} />
  );
}
