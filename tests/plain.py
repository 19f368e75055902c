"""The outside values: plain transformers, one whole text at a time."""

import torch


def plain_scores(model, tokenizer, before, answers, after):
    """A masked model's mean log-probability of the answer's tokens, masked in the whole sentence."""
    scores = []
    for answer in answers:
        encoded = tokenizer(before + answer + after, return_offsets_mapping=True)
        start, end = len(before), len(before) + len(answer)
        slot = [
            i for i, (first, last) in enumerate(encoded["offset_mapping"]) if first < end and last > start
        ]
        ids = torch.tensor([encoded["input_ids"]])
        masked = ids.clone()
        masked[0, slot] = tokenizer.mask_token_id
        with torch.no_grad():
            log_probabilities = model(input_ids=masked).logits[0].log_softmax(-1)
        scores.append(log_probabilities[slot, ids[0, slot]].mean().item())
    return scores


@torch.no_grad()
def pseudo_log_likelihood(model, tokenizer, sentence):
    encoded = tokenizer(sentence[0].upper() + sentence[1:], return_tensors="pt")
    ids, words, total = encoded["input_ids"], encoded.word_ids(), 0
    for place in range(1, len(words) - 1):
        masked = ids.clone()
        masked[0, [i for i in range(place, len(words)) if words[i] == words[place]]] = tokenizer.mask_token_id
        total += model(input_ids=masked).logits[0, place].log_softmax(-1)[ids[0, place]].item()
    return total


@torch.no_grad()
def token_scores(model, ids):
    """A causal model's log-probability of each token but the first."""
    log_probabilities = model(input_ids=torch.tensor([ids])).logits[0].log_softmax(-1)
    return log_probabilities[range(len(ids) - 1), ids[1:]].tolist()


def causal_scores(model, tokenizer, before, answers, after="", start=None):
    """Of the answer and all after it. `start` is put before a text that has nothing else to follow."""
    scores = []
    for answer in answers:
        encoded = tokenizer(before + answer + after, return_offsets_mapping=True)
        ids, edge = encoded["input_ids"], len(before.removesuffix(" "))
        scored = sum(end > edge for _, end in encoded["offset_mapping"])
        if scored == len(ids):
            ids = [tokenizer.bos_token_id if start is None else start, *ids]
        scores.append(sum(token_scores(model, ids)[-scored:]))
    return scores


@torch.no_grad()
def seq2seq_scores(model, tokenizer, source, answers, opening="", closing="", whole=False):
    scores = []
    for answer in answers:
        labels = tokenizer(opening + answer + closing, return_tensors="pt")["input_ids"]
        logits = model(
            **tokenizer(source, return_tensors="pt", return_token_type_ids=False), labels=labels
        ).logits
        own = logits[0].log_softmax(-1)[range(labels.shape[1]), labels[0]]
        first = len(tokenizer(opening)["input_ids"]) - 1
        scores.append(own[first : None if whole else -1].sum().item())
    return scores
