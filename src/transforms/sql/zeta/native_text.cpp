#include <openssl/evp.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"
#include "data/binary_text.h"
#include "io/code_points.h"
#include "io/text_encoding.h"
#include "transforms/sql/zeta/natives.h"

namespace culvert::zeta {
namespace {

using View = std::string_view;
constexpr int64_t kLongestText = 1 << 28;

size_t SizeOfCharacter(char lead) { return std::max(std::countl_one(static_cast<unsigned char>(lead)), 1); }
View FirstCharacter(View text) { return text.substr(0, text.empty() ? 0 : SizeOfCharacter(text[0])); }

/// Counts and places far beyond any text, whose sums cannot overflow.
int64_t Count(const Call& call, size_t argument, int64_t fallback = 0) {
  return std::clamp<int64_t>(call.Integer(argument, fallback), -(int64_t{1} << 40), int64_t{1} << 40);
}

View Between(View text, int64_t first, int64_t end) {
  const size_t from = SkipUnits(text, first);
  return text.substr(from, std::max(SkipUnits(text, end), from) - from);
}

void HexToRaw(Call& call) {
  const auto bytes = DecodeHex(call.Text(0));
  const auto refuse = [&] {
    return Error(Code::kData, Formatted("'{}' is not UTF-16 in hexadecimal", Excerpt(call.Text(0))));
  };
  if (!bytes || bytes->size() % 2 != 0) throw refuse();
  const auto unit = [&](size_t at) -> char32_t {
    return static_cast<uint8_t>((*bytes)[at]) << 8 | static_cast<uint8_t>((*bytes)[at + 1]);
  };
  std::string text;
  for (size_t at = 0; at < bytes->size(); at += 2) {
    char32_t code = unit(at);
    if (IsHighSurrogate(code) && at + 2 < bytes->size() && IsLowSurrogate(unit(at + 2)))
      code = JoinSurrogates(code, unit(at += 2));
    AppendUtf8(code, text);
  }
  if (!IsUtf8(text)) throw refuse();
  call.GiveText(text);
}

void RawToHex(Call& call) {
  std::string hex;
  for (const char16_t unit : ToUtf16(call.Text(0))) hex += Formatted("{:04x}", static_cast<int>(unit));
  call.GiveText(hex);
}

void Ascii(Call& call) {
  if (call.Text(0).empty()) throw Error(Code::kData, "ASCII has no value for empty text");
  call.GiveInteger(ToUtf16(FirstCharacter(call.Text(0)))[0]);
}

void Substring(Call& call) {
  const View text = call.Text(0);
  int64_t start = Count(call, 1);
  start = start < 0 ? CountUnits(text) + start : std::max<int64_t>(start - 1, 0);
  const View part = Between(text, start, start + Count(call, 2, std::numeric_limits<int64_t>::max()));
  if (!part.empty()) call.GiveText(part);
}

template <bool kRight>
void Edge(Call& call) {
  const View text = call.Text(0);
  const int64_t count = Count(call, 1);
  if (count < 0) throw Error(Code::kData, Formatted("{} cannot take {} characters", kRight ? "RIGHT" : "LEFT", count));
  call.GiveText(kRight ? text.substr(SkipUnits(text, CountUnits(text) - count)) : Between(text, 0, count));
}

void Locate(Call& call) {
  const View text = call.Text(1);
  const int64_t start = Count(call, 2, 1);
  const int64_t last = start < 0 ? CountUnits(text) + start : 0;
  size_t found = View::npos;
  if (!call.IsNull(1) && !call.IsNull(0) && last >= 0) {
    found = start < 0 ? text.rfind(call.Text(0), SkipUnits(text, last))
                      : text.find(call.Text(0), SkipUnits(text, start - 1));
  }
  call.GiveInteger(found == View::npos ? 0 : CountUnits(text.substr(0, found)) + 1);
}

View Filler(const Call& call, size_t argument) {
  return call.Text(argument).empty() ? " " : FirstCharacter(call.Text(argument));
}

template <bool kRight>
void Pad(Call& call) {
  const int64_t size = Count(call, 1);
  if (size > kLongestText) throw Error(Code::kData, Formatted("text cannot be padded to {} characters", size));
  const View text = Between(call.Text(0), 0, size);
  const View filler = Filler(call, 2);
  std::string padded(kRight ? text : "");
  for (int64_t units = CountUnits(text); units < size; units += CountUnits(filler)) padded += filler;
  call.GiveText(kRight ? padded : padded.append(text));
}

template <bool kLeft, bool kRight>
void Strip(Call& call) {
  View text = call.Text(0);
  const View filler = Filler(call, 1);
  while (kLeft && text.starts_with(filler)) text.remove_prefix(filler.size());
  while (kRight && text.ends_with(filler)) text.remove_suffix(filler.size());
  call.GiveText(text);
}

void Insert(Call& call) {
  if (call.IsNull(0)) {
    if (!call.IsNull(3)) call.GiveText(call.Text(3));
    return;
  }
  const View text = call.Text(0);
  const int64_t start = Count(call, 1) - 1;
  const int64_t count = Count(call, 2);
  const bool applies = start >= 0 && count > 0 && !call.Text(3).empty() && start <= CountUnits(text);
  call.GiveText(
      applies ? Formatted("{}{}{}", Between(text, 0, start), call.Text(3), text.substr(SkipUnits(text, start + count)))
              : text);
}

void Translate(Call& call) {
  std::string result;
  View text = call.Text(0);
  for (View character; !(character = FirstCharacter(text)).empty(); text.remove_prefix(character.size())) {
    const size_t found = call.Text(1).find(character);
    View others = found == View::npos ? "" : call.Text(2);
    for (size_t skipped = CountCharacters(call.Text(1).substr(0, found)); skipped > 0 && !others.empty(); --skipped)
      others.remove_prefix(SizeOfCharacter(others[0]));
    result += others.empty() ? character : FirstCharacter(others);
  }
  call.GiveText(result);
}

void Soundex(Call& call) {
  // By letter: its digit, 0 for a vowel, which separates equal digits, and - for H and W, which do not.
  constexpr View kDigits = "0123012-02245501262301-202";
  std::string code;
  char last = 0;
  for (const char letter : Upper(call.Text(0))) {
    if (letter < 'A' || letter > 'Z') continue;
    const char digit = kDigits[letter - 'A'];
    if (code.empty()) {
      code = letter;
    } else if (digit > '0' && digit != last) {
      code += digit;
    }
    if (digit != '-') last = digit;
  }
  code.resize(4, '0');
  call.GiveText(code);
}

/// DES in CBC mode with SeaTunnel's fixed start. OpenSSL has it only as triple DES, which with one key is the same.
std::optional<std::string> Des(View password, View input, bool encrypts) {
  if (password.size() < 8) throw Error(Code::kData, "a password for DES needs at least 8 characters");
  const std::string key = Formatted("{0}{0}{0}", password.substr(0, 8));
  const auto bytes = [](View text) { return reinterpret_cast<const unsigned char*>(text.data()); };
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  std::vector<unsigned char> output(input.size() + 16);
  int size = 0;
  int last = 0;
  if (EVP_CipherInit(cipher.get(), EVP_des_ede3_cbc(), bytes(key), bytes("12345678"), encrypts ? 1 : 0) != 1 ||
      EVP_CipherUpdate(cipher.get(), output.data(), &size, bytes(input), static_cast<int>(input.size())) != 1 ||
      EVP_CipherFinal(cipher.get(), &output[size], &last) != 1)
    return std::nullopt;
  return std::string(output.begin(), output.begin() + size + last);
}

void Encrypt(Call& call) {
  const auto bytes = Des(call.Text(0), call.Text(1), /*encrypts=*/true);
  if (!bytes) throw Error(Code::kData, "OpenSSL cannot encrypt with DES");
  call.GiveText(EncodeBase64(*bytes));
}

void Decrypt(Call& call) {
  const auto text = Des(call.Text(0), DecodeBase64(call.Text(1)).value_or(""), /*encrypts=*/false);
  if (!text || !IsUtf8(*text)) throw Error(Code::kData, "DES_DECRYPT got no text that this password encrypted");
  call.GiveText(*text);
}

}  // namespace

int64_t CountUnits(std::string_view text) {
  int64_t units = 0;
  for (const char byte : text) units += ((byte & 0xC0) != 0x80 ? 1 : 0) + ((byte & 0xF0) == 0xF0 ? 1 : 0);
  return units;
}

size_t SkipUnits(std::string_view text, int64_t units) {
  size_t at = 0;
  while (at < text.size() && units > 0) {
    const size_t size = SizeOfCharacter(text[at]);
    at += size;
    units -= size == 4 ? 2 : 1;
  }
  return at;
}

std::vector<Native> TextNatives() {
  return {{"length", "s", 'i', [](Call& call) { call.GiveInteger(CountUnits(call.Text(0))); }},
          {"ascii", "s", 'i', Ascii},
          {"substring", "siI", 's', Substring},
          {"left", "si", 's', Edge<false>},
          {"right", "si", 's', Edge<true>},
          {"locate", "SSI", 'i', Locate},
          {"lpad", "siS", 's', Pad<false>},
          {"rpad", "siS", 's', Pad<true>},
          {"ltrim", "sS", 's', Strip<true, false>},
          {"rtrim", "sS", 's', Strip<false, true>},
          {"trim", "sS", 's', Strip<true, true>},
          {"insert", "SiiS", 's', Insert},
          {"translate", "ssS", 's', Translate},
          {"soundex", "s", 's', Soundex},
          {"hextoraw", "s", 's', HexToRaw},
          {"rawtohex", "s", 's', RawToHex},
          {"des_encrypt", "Ss", 's', Encrypt},
          {"des_decrypt", "Ss", 's', Decrypt}};
}

}  // namespace culvert::zeta
