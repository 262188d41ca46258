// The rules for secrets that their own shape gives away.
import { ALNUM, anyOf, atLeast, BASE64_URL, HEX, isUnmasked, opening, rule } from './rule.js';
import type { Rule } from './rule.js';
import { couldBeToken, looksGenerated, looksRandom } from './values.js';

/** A token that its issuer's prefix gives away. The rest must be unlike a name or a placeholder. */
function token(name: string, prefix: string, count: number, characters: string = ALNUM): Rule {
  return rule(name, `${opening(prefix)}(?<body>${atLeast(count, characters)})`, (_, { body }) => couldBeToken(body!));
}

export const TOKEN_RULES: Rule[] = [
  token('api_key', 'sk-', 16, BASE64_URL),
  token('github_token', 'gh[pousr]_|github_pat_', 20, String.raw`\w`),
  token('gitlab_token', 'gl(?:pat|dt|rt|ptt|cbt|soat|ft|imt|agent|oas)-', 20, BASE64_URL),
  token('slack_token', String.raw`xox[abcdeprs]-|xoxe\.xox[bp]-|xapp-`, 10, BASE64_URL),
  token('stripe_key', '[sr]k_(?:live|test|prod)_|whsec_', 16),
  token('google_key', String.raw`AIza|GOCSPX-|ya29\.(?:[a-z]\.)?|1//0`, 24, BASE64_URL),
  token('npm_token', 'npm_', 30),
  token('huggingface_token', 'hf_', 30),
  token(
    'api_key',
    anyOf(`do[opr]_v1_ shp(?:at|ca|pa|ss)_ lin_api_ ntn_ secret_ gsk_ r8_ sbp_ dapi pul- rubygems_ nfp_ vc[pik]_ ph[xs]_ AKCp
      key- sq[apu]_ xai- pplx- AGE-SECRET-KEY-1`),
    30,
  ),
  token(
    'api_key',
    anyOf(String.raw`pypi-AgE dckr_pat_ hv[sbr]\. figd_ nvapi- tvly- sb_secret_ dp\.(?:pt|st|ct|sa)\.(?:[\w-]{2,35}\.)? PMAK-
      pscale_(?:tkn|pw|oauth)_ glsa_ tskey- lsv2_(?:pt|sk)_ pcsk_ sq0(?:atp|csp)- HRKU- NRAK- xkeysib- fo1_ CCIPAT_ bkua_`),
    20,
    BASE64_URL,
  ),
  token('api_key', 'ATATT3|glc_|sntry[su]_|fm2_|ops_eyJ|ABSK', 40, '\\w+/=-'),
  rule('api_key', String.raw`${opening(String.raw`SG\.`)}[\w-]{16,32}\.${atLeast(16, BASE64_URL)}`, looksRandom),
  rule('api_key', String.raw`${opening('SK')}[${HEX}]{32}\b`, looksRandom),
  rule(
    'api_key',
    String.raw`(?<!\d)\d{8,10}:AA[\w-]{33}(?![\w-])|(?<=\.atlasv1\.)${atLeast(40, BASE64_URL)}`,
    looksRandom,
  ),
  rule('api_key', String.raw`(?<![\w~.-])[\w~.-]{3}\dQ~[\w~.-]{31,34}|\b[${HEX}]{32}-us\d{1,2}\b`, looksRandom),
  rule(
    'api_key',
    String.raw`${opening('[MNO][TDjz]', BASE64_URL)}[\w-]{21,26}\.[\w-]{6}\.${atLeast(27, BASE64_URL)}`,
    (secret) => looksGenerated(secret),
  ),
  rule('api_key', String.raw`${opening('re_', String.raw`\w`)}[${ALNUM}]{8}_[${ALNUM}]{24}\b`, looksRandom),
  rule('aws_access_key', `${opening('AKIA|ASIA|ABIA|ACCA')}[A-Z0-9]{16}`, isUnmasked),
  rule(
    'jwt',
    String.raw`${opening('eyJ', BASE64_URL)}${atLeast(8, BASE64_URL)}\.${atLeast(4, BASE64_URL)}\.[\w-]*`,
    isUnmasked,
  ),
  rule(
    'webhook',
    String.raw`(?:/services/T[A-Z\d]{8,12}/B[A-Z\d]{8,12}|/(?:hooks|webhooks?|workflows|triggers)(?:/[A-Z\d]{8,20}){0,3}|/IncomingWebhook)(?<=https://[^\s"']{1,256})/(?<secret>(?:[${HEX}]{32}/)?${atLeast(20, BASE64_URL)})`,
    looksRandom,
  ),
];
