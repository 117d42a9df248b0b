#include "frontend/spec/keys.h"

#include <float.h>
#include <string.h>

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define AUTO(field) .auto_offset = offsetof(dsc_spec, field)
#define PIECEWISE(name) .piecewise_offset = offsetof(dsc_spec, train.piecewise.name)
#define RANGE(low, high) .min = (low), .max = (high)
#define FLAG(name, where) .flag = (name), .commands = (where)
/* A key's path is its field's name. */
#define KEY(field, type, bits) .path = #field, DSC_KEY_##type, (bits), offsetof(dsc_spec, field)

enum {
    COMPILED = DSC_KEY_COMPILED,
    TRAINING = DSC_KEY_TRAINING,
    MODEL = COMPILED | TRAINING,
    NULLABLE = DSC_KEY_NULLABLE,
    LOCATED = DSC_KEY_LOCATED,
    SINCE_2 = DSC_KEY_SINCE_2,
    POSITIVE = DSC_KEY_ABOVE_MIN,
    BUILD = DSC_FOR_BUILD,
    TRAIN = DSC_FOR_TRAIN,
    RUN = DSC_FOR_TRAIN | DSC_FOR_EVAL,
    LEARN = DSC_FOR_TRAIN | DSC_FOR_GRPO,
    OPT = DSC_FOR_OPT,
    GENERATE = DSC_FOR_GENERATE,
    PREVIEW = DSC_FOR_PREVIEW,
    READ = RUN | DSC_FOR_TOKENIZE,
};

const char *const dsc_optimizer_names[] = {"adamw", "muon", NULL};

/* Where the flag is --no-x, the help names the feature, since --help puts "Turn off" before it. */
/* clang-format off */
const dsc_key dsc_keys[] = {
    {KEY(version, INTEGER, COMPILED), .fallback = "1", RANGE(1, DSC_SPEC_VERSION),
     .help = "The version of the spec format"},
    {KEY(cluster, TEXT, COMPILED | NULLABLE), .fallback = "null", FLAG("--cluster", BUILD),
     .help = "The hardware to plan for: a cluster file, or h800, h100, h200, a100, rtx4090, b200 or cpu. If it is "
             "set, train refuses a program that would not fit in its memory"},
    {"import", DSC_KEY_LIBRARY, MODEL, .fallback = "null",
     .help = "One or more YAML files whose blocks the spec can use. Paths are relative to the spec's folder"},
    {"blocks", DSC_KEY_LIBRARY, MODEL, .fallback = "null", .help = "The blocks that the spec defines itself, by name"},

    {KEY(model, SECTION, MODEL | LOCATED), .help = "The architecture of the network."},
    {KEY(model.vocab, INTEGER, MODEL), RANGE(2, 1 << 22), .help = "Vocabulary size"},
    {KEY(model.hidden, INTEGER, MODEL), RANGE(1, 1 << 17), .help = "Hidden size"},
    {KEY(model.norm_eps, REAL, MODEL | POSITIVE), .fallback = "1e-6", RANGE(0, 1), .help = "Epsilon of RMSNorm"},
    {KEY(model.init_std, REAL, MODEL | POSITIVE), .fallback = "0.006", RANGE(0, 100),
     .help = "Standard deviation with which weight matrices are initialized"},
    {KEY(model.tie_embeddings, BOOL, MODEL), .fallback = "false",
     .help = "Use the embedding table as the output head's weight too"},
    {KEY(model.rope, SECTION, MODEL)},
    {KEY(model.rope.theta, REAL, MODEL | DSC_KEY_ABOVE_MIN), .fallback = "10000", RANGE(1, 1e12),
     .help = "Base of RoPE's frequencies"},
    {KEY(model.rope.interleaved, BOOL, MODEL), .fallback = "true",
     .help = "RoPE rotates adjacent pairs of dimensions. If false, it pairs the first half with the second, as "
             "Llama's rotate_half does"},
    {KEY(model.rope.attention_factor, REAL, MODEL | POSITIVE | NULLABLE | SINCE_2), .fallback = "null", RANGE(0, 100),
     .help = "Multiplies RoPE's cosines and sines. It replaces YaRN's factor m(mscale) / m(mscale_all_dim)"},
    {KEY(model.rope.yarn, SECTION, MODEL)},
    {KEY(model.rope.yarn.factor, REAL, MODEL), .fallback = "1", RANGE(1, 1e6),
     .help = "The factor by which YaRN extends the context; 1 turns YaRN off"},
    {KEY(model.rope.yarn.original_length, INTEGER, MODEL), .fallback = "4096", RANGE(1, 1 << 30),
     .help = "The context length before it was extended"},
    {KEY(model.rope.yarn.beta_fast, REAL, MODEL | POSITIVE), .fallback = "32", RANGE(0, 1e6),
     .help = "A frequency that makes more full rotations than this over the original context is left unchanged"},
    {KEY(model.rope.yarn.beta_slow, REAL, MODEL | POSITIVE), .fallback = "1", RANGE(0, 1e6),
     .help = "A frequency that makes fewer full rotations than this over the original context is divided by the "
             "factor"},
    {KEY(model.rope.yarn.mscale, REAL, MODEL), .fallback = "1", RANGE(0, 100),
     .help = "Cosines and sines are multiplied by m(mscale) / m(mscale_all_dim), where m(x) = 0.1 x ln(factor) + 1"},
    {KEY(model.rope.yarn.mscale_all_dim, REAL, MODEL), .fallback = "1", RANGE(0, 100),
     .help = "Attention's softmax scale is multiplied by the square of m(mscale_all_dim)"},
    {KEY(model.rope.yarn.truncate, BOOL, MODEL | SINCE_2), .fallback = "true",
     .help = "Round the ends of the ramp between beta_fast and beta_slow to whole pairs of dimensions"},
    {KEY(model.rope.llama3, SECTION, MODEL | SINCE_2)},
    {KEY(model.rope.llama3.factor, REAL, MODEL), .fallback = "1", RANGE(1, 1e6),
     .help = "Llama 3's RoPE scaling divides the low frequencies by this; 1 turns it off"},
    {KEY(model.rope.llama3.original_length, INTEGER, MODEL), .fallback = "8192", RANGE(1, 1 << 30),
     .help = "The context length before it was extended"},
    {KEY(model.rope.llama3.low_freq_factor, REAL, MODEL | POSITIVE), .fallback = "1", RANGE(0, 1e6),
     .help = "A frequency that makes fewer full rotations than this over the original context is divided by the "
             "factor"},
    {KEY(model.rope.llama3.high_freq_factor, REAL, MODEL | POSITIVE), .fallback = "4", RANGE(0, 1e6),
     .help = "A frequency that makes more full rotations than this is left unchanged"},
    {KEY(model.rope.linear, SECTION, MODEL | SINCE_2)},
    {KEY(model.rope.linear.factor, REAL, MODEL), .fallback = "1", RANGE(1, 1e6),
     .help = "Linear scaling divides all frequencies by this; 1 turns it off"},
    {KEY(model.norm, BLOCK, MODEL | SINCE_2), .fallback = "rms_norm",
     .help = "The final norm, which is also the default norm of every layer"},
    {KEY(model.embedding, BLOCK, MODEL | SINCE_2), .fallback = "lookup",
     .help = "The block that turns token ids into hidden states"},
    {KEY(model.head, BLOCK, MODEL | SINCE_2), .fallback = "linear",
     .help = "The block that turns the final norm's output into logits"},
    {KEY(model.layers, LAYERS, MODEL),
     .help = "The layers, in order. Each entry has the keys of a layer's block, and `repeat`, which is how many such "
             "layers there are, from 1 to 512"},
    {KEY(model.mtp, SECTION, MODEL | LOCATED)},
    {KEY(model.mtp.depth, INTEGER, MODEL), .fallback = "0", RANGE(0, 16),
     .help = "Number of multi-token prediction (MTP) modules. Each has a layer like the model's last"},
    {KEY(model.mtp.projection, BLOCK, MODEL | SINCE_2), .fallback = "concat",
     .help = "The block that makes an MTP layer's input from the next token's embedding and the previous hidden "
             "state"},

    {KEY(train, SECTION, LOCATED), .help = "The batch, the optimizer, the losses and checkpoints."},
    {KEY(train.seq_len, INTEGER, MODEL), .fallback = "4096", RANGE(1, 1 << 20), FLAG("--seq-len", BUILD | PREVIEW),
     .help = "Sequence length in tokens. When generating, it is the context length"},
    {KEY(train.global_batch, INTEGER, TRAINING), .fallback = "8", RANGE(1, 1 << 20), FLAG("--global-batch", RUN | OPT),
     PIECEWISE(global_batch), .help = "Global batch size: the sequences in one optimizer step, over all ranks"},
    {KEY(train.micro_batch, INTEGER, COMPILED), .fallback = "1", RANGE(1, 1 << 16), FLAG("--micro-batch", BUILD),
     .help = "Micro-batch size in sequences. It must divide the global batch size"},
    {KEY(train.steps, INTEGER, 0), .fallback = "1000", RANGE(1, 1e9), FLAG("--steps", LEARN),
     .help = "Total number of steps in the run, including those that it has already taken"},
    {KEY(train.tokens, TOKENS, NULLABLE | SINCE_2), .fallback = "null", RANGE(1, 1e18), FLAG("--tokens", TRAIN),
     .help = "Length of the run in tokens, rounded up to a whole step. It replaces steps, unless --steps is given"},
    {KEY(train.seed, INTEGER, TRAINING), .fallback = "0", RANGE(0, 0x1p53), FLAG("--seed", RUN | OPT | GENERATE),
     .help = "Random seed for initializing weights, shuffling the data and sampling"},
    {KEY(train.lr, REAL, TRAINING), .fallback = "2.2e-4", RANGE(0, 1e38), FLAG("--lr", LEARN),
     PIECEWISE(lr), .help = "Peak learning rate"},
    {KEY(train.lr_schedule, CHOICE, TRAINING), .fallback = "cosine", CHOICES("cosine", "constant"),
     FLAG("--lr-schedule", LEARN), .help = "How the learning rate changes after the warm-up, if lr is a single number"},
    {KEY(train.warmup_steps, INTEGER, TRAINING), AUTO(train.auto_warmup), .fallback = "auto", RANGE(0, 1e9),
     FLAG("--warmup-steps", LEARN),
     .help = "Steps of linear warm-up. With the cosine schedule, auto is a tenth of the run and at most 2000; "
             "otherwise it is 0"},
    {KEY(train.final_lr_ratio, REAL, TRAINING), .fallback = "0.1", RANGE(0, 1),
     .help = "The learning rate at the last step, as a fraction of the peak"},
    {KEY(train.optimizer, CHOICE, MODEL | SINCE_2), .fallback = "adamw", .choices = dsc_optimizer_names,
     FLAG("--optimizer", BUILD),
     .help = "The optimizer. With muon, the embedding, the head and all vectors still use AdamW"},
    {KEY(train.groups, GROUPS, MODEL | NULLABLE | SINCE_2), .fallback = "null",
     .help = "Parameter groups, each with its own optimizer, learning rate or weight decay"},
    {KEY(train.muon, SECTION, MODEL | SINCE_2)},
    {KEY(train.muon.momentum, REAL, MODEL | DSC_KEY_BELOW_MAX), .fallback = "0.95", RANGE(0, 1),
     .help = "Muon's momentum coefficient"},
    {KEY(train.muon.nesterov, BOOL, MODEL), .fallback = "true", .help = "Use Nesterov momentum"},
    {KEY(train.muon.rounds, INTEGERS, MODEL), .fallback = "[5]", RANGE(1, DSC_MUON_ROUND_LIMIT),
     .help = "How many Newton-Schulz iterations use each triple of coefficients; at most 10 in all"},
    {KEY(train.muon.coefficients, REALS, MODEL), .fallback = "[3.4445, -4.775, 2.0315]", RANGE(-1000, 1000),
     .help = "The Newton-Schulz coefficients: one triple (a, b, c) for each entry of rounds, in one flat list"},
    {KEY(train.muon.update_rms, REAL, MODEL | POSITIVE), .fallback = "0.2", RANGE(0, 1000),
     .help = "Muon's update is multiplied by this times sqrt(max(rows, columns))"},
    {KEY(train.beta1, REAL, MODEL | DSC_KEY_BELOW_MAX), .fallback = "0.9", RANGE(0, 1),
     .help = "Adam's beta1, the decay of the first moment"},
    {KEY(train.beta2, REAL, MODEL | DSC_KEY_BELOW_MAX), .fallback = "0.95", RANGE(0, 1),
     .help = "Adam's beta2, the decay of the second moment"},
    {KEY(train.adam_eps, REAL, MODEL), .fallback = "1e-8", RANGE(1e-30, 1), .help = "Adam's epsilon"},
    {KEY(train.weight_decay, REAL, MODEL), .fallback = "0.1", RANGE(0, 100),
     .help = "Decoupled weight decay. It applies to matrices, and not to vectors"},
    {KEY(train.clip_norm, REAL, MODEL | POSITIVE), .fallback = "1", RANGE(0, 1e30),
     .help = "Gradient clipping: a gradient with a larger global L2 norm is scaled down to this"},
    {KEY(train.freeze, GLOBS, MODEL | NULLABLE | SINCE_2), .fallback = "null", FLAG("--freeze", BUILD),
     .help = "Do not train the weights whose names match. A glob that starts with ! unfreezes its matches"},
    {KEY(train.balance_alpha, REAL, TRAINING), .fallback = "1e-4", RANGE(0, 1000), FLAG("--balance-alpha", LEARN),
     PIECEWISE(balance_alpha),
     .help = "Coefficient of the auxiliary load-balancing loss (alpha in DeepSeek-V3's report)"},
    {KEY(train.balance_scope, CHOICE, MODEL), .fallback = "sequence", CHOICES("sequence", "micro_batch", "batch"),
     .help = "Whether the load-balancing loss counts the experts' loads in each sequence, each micro-batch or the "
             "global batch"},
    {KEY(train.bias_speed, REAL, TRAINING), .fallback = "0.001", RANGE(0, 1000), FLAG("--bias-speed", LEARN),
     PIECEWISE(bias_speed),
     .help = "Update rate of the router's expert bias, which balances loads without a loss (gamma in DeepSeek-V3's "
             "report)"},
    {KEY(train.mtp_weight, REAL, TRAINING), .fallback = "0.3", RANGE(0, 1000), FLAG("--mtp-weight", LEARN),
     PIECEWISE(mtp_weight), .help = "Coefficient of the multi-token prediction loss (lambda in DeepSeek-V3's report)"},
    {KEY(train.max_skipped_steps, INTEGER, SINCE_2), .fallback = "0", RANGE(0, 1e9), FLAG("--max-skipped-steps", LEARN),
     .help = "Skip the update of up to this many consecutive steps whose gradient spikes or is not finite"},
    {KEY(train.spike_factor, REAL, SINCE_2), .fallback = "10", RANGE(0, 1e30), FLAG("--spike-factor", LEARN),
     .help = "A gradient counts as a spike if its norm is more than this many times the running average; 0 turns the "
             "check off"},
    {KEY(train.save_every, INTEGER, 0), .fallback = "500", RANGE(0, 1e9), FLAG("--save-every", LEARN),
     .help = "Steps between checkpoints; 0 saves only at the end"},
    {KEY(train.keep_checkpoints, INTEGER, 0), .fallback = "3", RANGE(0, 1e9), FLAG("--keep-checkpoints", LEARN),
     .help = "How many of the newest checkpoints to keep; 0 keeps all"},
    {KEY(train.keep_every, INTEGER, SINCE_2), .fallback = "0", RANGE(0, 1e9), FLAG("--keep-every", LEARN),
     .help = "Every this many steps, save a checkpoint that is never removed (a milestone); 0 saves none"},
    {KEY(train.background_save, BOOL, 0), .fallback = "true", FLAG("--no-background-save", LEARN),
     .help = "Asynchronous saving, which writes a checkpoint from a copy in host memory while training continues"},
    {KEY(train.average_decay, REAL, TRAINING | DSC_KEY_BELOW_MAX), .fallback = "0", RANGE(0, 1),
     FLAG("--average-decay", LEARN),
     .help = "Decay per step of an exponential moving average (EMA) of the weights; 0 keeps no average"},

    {KEY(data, SECTION, 0), .help = "The training and validation data, and how it is read."},
    {KEY(data.paths, TEXTS, NULLABLE | SINCE_2), .fallback = "null",
     .help = "Files and folders to train on, relative to the spec's folder. --data replaces them"},
    {KEY(data.val_paths, TEXTS, NULLABLE | SINCE_2), .fallback = "null",
     .help = "Files and folders to validate on, which eval also reads. --val-data replaces them"},
    {KEY(data.tokenizer, TEXT, NULLABLE), .fallback = "null", FLAG("--tokenizer", READ | GENERATE | PREVIEW),
     .help = "A tokenizer.json, a tiktoken file, a folder with one of those, or the word bytes. By default, loaded "
             "weights bring their own, and new weights use bytes"},
    {KEY(data.format, TEXT, NULLABLE), .fallback = "null", FLAG("--data-format", READ),
     CHOICES("text", "jsonl", "ids", "u16", "u32", "llmc", "megatron", "sft", "parquet"),
     .help = "Format of the data files. By default it is detected from each file's extension and first bytes"},
    {KEY(data.text_key, TEXT, 0), .fallback = "text", FLAG("--text-key", READ),
     .help = "The JSONL field or Parquet column that holds the text"},
    {KEY(data.skip_bad_records, BOOL, SINCE_2), .fallback = "false", FLAG("--skip-bad-records", READ | DSC_FOR_GRPO | PREVIEW),
     .help = "Skip the records that cannot be read, and report how many there were"},
    {KEY(data.overlong, TEXT, SINCE_2), .fallback = "refuse", CHOICES("refuse", "skip", "cut"),
     FLAG("--overlong", RUN | DSC_FOR_GRPO | PREVIEW),
     .help = "What to do with an SFT example or a prompt that is longer than the sequence length"},
    {KEY(data.eos, TEXT, TRAINING | NULLABLE), .fallback = "null", FLAG("--eos", READ | GENERATE | PREVIEW),
     .help = "The end-of-document token, as text or as an id. By default it is the tokenizer's own"},
    {KEY(data.weights, REALS, TRAINING | NULLABLE), .fallback = "null", RANGE(0, 1e15), FLAG("--data-weights", TRAIN),
     .help = "Sampling weight of each path of --data. By default, paths are weighted by their sizes"},
    {KEY(data.mask_documents, BOOL, MODEL), .fallback = "false", FLAG("--mask-documents", BUILD),
     .help = "Mask attention and the loss at the boundaries between documents that are packed into one sequence"},
    {KEY(data.fim_rate, REAL, TRAINING), .fallback = "0", RANGE(0, 1), FLAG("--fim-rate", TRAIN),
     .help = "The fraction of documents that are rewritten for fill-in-the-middle (FIM)"},
    {KEY(data.split_rate, REAL, TRAINING), .fallback = "0", RANGE(0, 1), FLAG("--split-rate", TRAIN),
     .help = "The probability of splitting in two a token that joins punctuation to a line break, as DeepSeek-V3 "
             "does"},
    {KEY(data.val_fraction, REAL, TRAINING | DSC_KEY_BELOW_MAX), .fallback = "0", RANGE(0, 1),
     FLAG("--val-fraction", TRAIN),
     .help = "Hold out this fraction from the end of each path of --data, for validation"},
    {KEY(data.val_every, INTEGER, 0), .fallback = "500", RANGE(0, 1e9), FLAG("--val-every", LEARN),
     .help = "Steps between validations; 0 validates only at the end"},
    {KEY(data.val_sequences, INTEGER, 0), .fallback = "1024", RANGE(0, 1e9), FLAG("--val-sequences", TRAIN),
     .help = "Validate on at most this many sequences, evenly spaced through the data; 0 takes all"},
    {KEY(data.shard_tokens, INTEGER, 0), .fallback = "100000000", RANGE(1, 2e9), FLAG("--shard-tokens", DSC_FOR_TOKENIZE),
     .help = "Tokens in each shard file that dsc tokenize writes"},

    {KEY(sft, SECTION, 0),
     .help = "Supervised fine-tuning (SFT), which `train` does when the data holds prompts and answers. These keys "
             "then replace those of the section `train`, but a flag such as `--lr` still overrides them."},
    {KEY(sft.epochs, REAL, POSITIVE), .fallback = "2", RANGE(0, 1e6), FLAG("--epochs", DSC_FOR_SFT),
     .help = "Epochs of supervised fine-tuning (SFT), unless --steps is given"},
    {KEY(sft.lr, REAL, 0), .fallback = "5e-6", RANGE(0, 1e38), .help = "The learning rate at the first step"},
    {KEY(sft.final_lr_ratio, REAL, 0), .fallback = "0.2", RANGE(0, 1),
     .help = "The learning rate at the last step, as a fraction of the first"},
    {KEY(sft.pack, BOOL, TRAINING), .fallback = "true", FLAG("--no-pack", DSC_FOR_SFT),
     .help = "Sequence packing, which puts several SFT examples in one sequence"},

    {KEY(lora, SECTION, SINCE_2),
     .help = "Low-rank adapters (LoRA), which are trained while all other weights are frozen."},
    {KEY(lora.rank, INTEGER, MODEL), .fallback = "0", RANGE(0, 4096), FLAG("--lora-rank", BUILD),
     .help = "Rank of the LoRA adapters; 0 turns LoRA off"},
    {KEY(lora.alpha, REAL, MODEL | POSITIVE | NULLABLE), .fallback = "null", RANGE(0, 1e6), FLAG("--lora-alpha", BUILD),
     .help = "An adapter's output is multiplied by alpha / rank. By default alpha equals the rank"},
    {KEY(lora.targets, GLOBS, MODEL | NULLABLE), .fallback = "null", FLAG("--lora-targets", BUILD),
     .help = "The linear layers that get an adapter. By default all do, except the head"},
    {KEY(lora.sft_lr, REAL, 0), .fallback = "2e-4", RANGE(0, 1e38),
     .help = "The learning rate that replaces sft.lr when LoRA is on"},
    {KEY(lora.grpo_lr, REAL, 0), .fallback = "1e-5", RANGE(0, 1e38),
     .help = "The learning rate that replaces grpo.lr when LoRA is on"},

    {KEY(grpo, SECTION, 0),
     .help = "Reinforcement learning with `dsc grpo`. `steps` and `lr` replace those of the section `train`, but "
             "`--steps` and `--lr` still override them."},
    {KEY(grpo.steps, INTEGER, 0), .fallback = "100", RANGE(1, 1e9),
     .help = "Number of steps. Each samples answers and then updates the weights"},
    {KEY(grpo.lr, REAL, 0), .fallback = "1e-6", RANGE(0, 1e38), .help = "The learning rate, which is constant"},
    {KEY(grpo.prompts, INTEGER, TRAINING), .fallback = "16", RANGE(1, 1 << 14), FLAG("--prompts-per-step", DSC_FOR_GRPO),
     .help = "Prompts in each step"},
    {KEY(grpo.group_size, INTEGER, TRAINING), .fallback = "8", RANGE(1, 1024), FLAG("--group-size", DSC_FOR_GRPO),
     .help = "Answers sampled for each prompt"},
    {KEY(grpo.updates, INTEGER, TRAINING), .fallback = "1", RANGE(1, 64), FLAG("--updates", DSC_FOR_GRPO),
     .help = "Optimizer updates on each step's answers. Clipping has an effect from the second one on"},
    {KEY(grpo.kl_beta, REAL, TRAINING), .fallback = "0.04", RANGE(0, 1000), FLAG("--kl-beta", DSC_FOR_GRPO),
     .help = "Coefficient of the KL penalty against the reference model, which has the starting weights"},
    {KEY(grpo.clip_epsilon, REAL, TRAINING | POSITIVE), .fallback = "0.2", RANGE(0, 1000),
     FLAG("--clip-epsilon", DSC_FOR_GRPO),
     .help = "PPO's clipping range: a token's probability ratio gains nothing by moving further than this from 1"},
    {KEY(grpo.reward, TEXT, TRAINING), .fallback = "exact", CHOICES("exact", "format", "exact,format"),
     FLAG("--reward", DSC_FOR_GRPO), .help = "The built-in reward rules. Each gives an answer 1 or 0"},
    {KEY(grpo.format, TEXT, TRAINING | NULLABLE), .fallback = "null", FLAG("--reward-format", DSC_FOR_GRPO),
     .help = "A regex that the whole answer must match for the format reward. The default asks for think tags "
             "followed by an answer"},
    {KEY(grpo.reward_timeout, REAL, POSITIVE), .fallback = "300", RANGE(0, 1e6), FLAG("--reward-timeout", DSC_FOR_GRPO),
     .help = "Seconds that --reward-command may take in one step"},
    {KEY(grpo.shuffle_rewards, BOOL, TRAINING), .fallback = "false", FLAG("--shuffle-rewards", DSC_FOR_GRPO),
     .help = "Shuffle the rewards within each group, as a control experiment"},
    {KEY(grpo.drop_incomplete, BOOL, TRAINING | SINCE_2), .fallback = "false", FLAG("--drop-incomplete", DSC_FOR_GRPO),
     .help = "Leave out the answers that were cut off before a stop token"},

    {KEY(generate, SECTION, 0),
     .help = "Sampling and the inference engine, for `generate` and `serve`. The context length is `train.seq_len`."},
    {KEY(generate.max_tokens, INTEGER, 0), .fallback = "128", RANGE(1, 1e9), FLAG("--max-tokens", GENERATE),
     .help = "Maximum number of new tokens for each prompt"},
    {KEY(generate.temperature, REAL, 0), .fallback = "0", RANGE(0, 1000), FLAG("--temperature", GENERATE),
     .help = "Sampling temperature; 0 is greedy decoding"},
    {KEY(generate.top_k, INTEGER, 0), .fallback = "0", RANGE(0, 1e9), FLAG("--top-k", GENERATE),
     .help = "Sample from only this many of the likeliest tokens; 0 keeps all"},
    {KEY(generate.top_p, REAL, POSITIVE), .fallback = "1", RANGE(0, 1), FLAG("--top-p", GENERATE),
     .help = "Nucleus sampling: of the tokens that top_k leaves, keep the likeliest until they have this share of "
             "the probability"},
    {KEY(generate.stop_ids, INTEGERS, NULLABLE), .fallback = "null", RANGE(0, 1 << 22), FLAG("--stop-ids", GENERATE),
     .help = "Token ids that end a completion, in addition to the end-of-document token. A Hugging Face config's "
             "eos_token_id sets them"},
    {KEY(generate.tp, INTEGER, NULLABLE | SINCE_2), .fallback = "null", RANGE(1, DSC_SPLIT_LIMIT),
     .help = "Tensor-parallel size for generate and serve, which ignore parallel.tp. --tp overrides it"},
    {KEY(generate.ep, INTEGER, NULLABLE | SINCE_2), .fallback = "null", RANGE(1, 4096),
     .help = "Expert-parallel size for generate and serve, which ignore parallel.ep. --ep overrides it"},
    {KEY(generate.batch, INTEGER, COMPILED), AUTO(generate.auto_batch), .fallback = "auto", RANGE(1, 4096),
     FLAG("--batch", GENERATE),
     .help = "Sequences that a replica decodes at once. auto is the number of prompts, up to 16; it is 8 in serve, and "
             "1 in a compiled executable"},
    {KEY(generate.prefill_tokens, INTEGER, COMPILED | DSC_KEY_DEFAULT_SINCE_2), AUTO(generate.auto_prefill_tokens), .fallback = "auto",
     RANGE(1, 1 << 16), FLAG("--prefill-tokens", GENERATE),
     .help = "Chunk size of prefill: the prompt tokens that a replica processes at once. auto suits the prompts in "
             "generate, up to 512; it is 128 in serve, and 64 elsewhere"},
    {KEY(generate.cache_tokens, INTEGER, COMPILED | SINCE_2), .fallback = "0", RANGE(0, 1 << 30), FLAG("--cache-tokens", GENERATE),
     .help = "Capacity of each replica's KV cache in tokens, at least --seq-len; 0 means --batch x --seq-len"},
    {KEY(generate.expert_slots, INTEGER, COMPILED), .fallback = "0", RANGE(0, 1 << 14), FLAG("--expert-slots", GENERATE),
     .help = "Slots for one layer's experts and their redundant copies, over all ranks; 0 means no copies. "
             "--placement sets it"},
    {KEY(generate.prefill_ranks, INTEGER, COMPILED | SINCE_2), .fallback = "0", RANGE(0, 1 << 16),
     FLAG("--prefill-ranks", GENERATE),
     .help = "Extra ranks that only run prefill, and send the KV cache to the ranks that decode (disaggregated "
             "serving)"},
    {KEY(generate.prefill_tp, INTEGER, COMPILED | SINCE_2), .fallback = "1", RANGE(1, DSC_SPLIT_LIMIT),
     FLAG("--prefill-tp", GENERATE), .help = "Tensor-parallel size of the prefill ranks. It must divide their number"},
    {KEY(generate.prefill_ep, INTEGER, COMPILED | SINCE_2), .fallback = "1", RANGE(1, 4096),
     FLAG("--prefill-ep", GENERATE), .help = "Expert-parallel size of the prefill ranks. It must divide their number"},
    {KEY(generate.prefill_expert_slots, INTEGER, COMPILED | SINCE_2), .fallback = "0", RANGE(0, 1 << 14),
     FLAG("--prefill-expert-slots", GENERATE),
     .help = "Slots for experts on the prefill ranks. --prefill-placement sets it"},
    {KEY(generate.prefill_cache_tokens, INTEGER, COMPILED | SINCE_2), .fallback = "0", RANGE(0, 1 << 30),
     FLAG("--prefill-cache-tokens", GENERATE),
     .help = "Capacity of the prefill ranks' KV cache in tokens; 0 means the same as on the ranks that decode"},
    {KEY(generate.route_shared, BOOL, COMPILED | SINCE_2), .fallback = "false", FLAG("--route-shared", GENERATE),
     .help = "Place the shared experts in slots like routed ones, and send every token to them. Separate prefill "
             "ranks do not do this"},
    {KEY(generate.rebalance_every, REAL, SINCE_2), AUTO(generate.auto_rebalance), .fallback = "auto", RANGE(0, 1e9),
     FLAG("--rebalance-every", GENERATE),
     .help = "Seconds between rebalancings, which move experts between ranks according to their loads; 0 means "
             "never. auto is 600, or 0 with --placement"},
    {KEY(generate.rebalance_steps, INTEGER, SINCE_2), .fallback = "0", RANGE(0, 1e9), FLAG("--rebalance-steps", GENERATE),
     .help = "The interval between rebalancings in decoding steps, which makes a run repeatable; 0 uses "
             "rebalance_every"},

    {KEY(parallel, SECTION, COMPILED), .help = "The parallel layout. A run has pp x dp x cp x tp ranks."},
    {KEY(parallel.pp, INTEGER, COMPILED), .fallback = "1", RANGE(1, DSC_PP_LIMIT), FLAG("--pp", BUILD | OPT),
     .help = "Pipeline-parallel size"},
    {KEY(parallel.dp, INTEGER, COMPILED), AUTO(parallel.auto_dp), .fallback = "auto", RANGE(1, 1 << 16),
     FLAG("--dp", BUILD | OPT),
     .help = "Data-parallel size. auto uses all the ranks that mpirun or srun started, or else the fewest that ep "
             "needs"},
    {KEY(parallel.cp, INTEGER, COMPILED | SINCE_2), .fallback = "1", RANGE(1, DSC_SPLIT_LIMIT), FLAG("--cp", BUILD | OPT),
     .help = "Context-parallel size. These ranks split each sequence, and split attention by heads, as Ulysses does"},
    {KEY(parallel.tp, INTEGER, COMPILED | SINCE_2), .fallback = "1", RANGE(1, DSC_SPLIT_LIMIT), FLAG("--tp", BUILD | OPT),
     .help = "Tensor-parallel size. These ranks split the heads, the dense FFNs and the vocabulary. Sequence "
             "parallelism is always on"},
    {KEY(parallel.ep, INTEGER, COMPILED), .fallback = "1", RANGE(1, 4096), FLAG("--ep", BUILD | OPT),
     .help = "Expert-parallel size: the ranks over which each layer's experts are spread. It must divide dp x cp x "
             "tp"},
    {KEY(parallel.ranks_per_node, INTEGER, COMPILED), .fallback = "8", RANGE(1, 4096), FLAG("--ranks-per-node", BUILD | OPT),
     .help = "How many consecutive ranks share a node. A token is sent only once to each node that has one of its "
             "experts"},
    {KEY(parallel.comm_timeout, REAL, POSITIVE), .fallback = "600", RANGE(0, 1e6), FLAG("--comm-timeout", RUN | GENERATE),
     .help = "Seconds that a rank waits for another before it ends the run with an error"},

    {KEY(compile, SECTION, COMPILED),
     .help = "The target device, the precision and the options of the compiler's passes."},
    {KEY(compile.target, CHOICE, COMPILED), AUTO(compile.auto_target), .fallback = "auto", CHOICES("cpu", "cuda"),
     FLAG("--target", BUILD | OPT), .help = "The kind of device to run on. auto takes a GPU if there is one"},
    {KEY(compile.arch, TEXT, COMPILED | NULLABLE), .fallback = "null", FLAG("--arch", BUILD | OPT),
     .help = "Compile for this GPU or CPU architecture, such as sm_90a or x86-64-v3, instead of this machine's"},
    {KEY(compile.precision, CHOICE, MODEL), AUTO(compile.auto_precision), .fallback = "auto",
     CHOICES("fp32", "bf16", "fp8"), FLAG("--precision", BUILD | OPT),
     .help = "Precision of the matmuls and activations. fp8 is DeepSeek-V3's block-scaled recipe. auto is fp32 on a "
             "CPU and bf16 on a GPU"},
    {KEY(compile.wide_moments, BOOL, MODEL), .fallback = "false", FLAG("--wide-moments", BUILD | OPT),
     .help = "Keep the optimizer's moments in FP32. Otherwise a bf16 or fp8 run keeps them in BF16"},
    {KEY(compile.pow2_scales, BOOL, MODEL | SINCE_2), .fallback = "false", FLAG("--pow2-scales", BUILD | OPT | DSC_FOR_EXPORT),
     .help = "Round every FP8 scale up to a power of two, as DeepSeek-V3.1 does (ue8m0)"},
    {KEY(compile.fuse, BOOL, COMPILED), .fallback = "true", FLAG("--no-fuse", BUILD | OPT),
     .help = "Kernel fusion across operators, such as norms, casts and gathers"},
    {KEY(compile.inlining, BOOL, COMPILED), .fallback = "true", FLAG("--no-inline", BUILD | OPT),
     .help = "All fusion, including that within one operator. Without it, every primitive op is a kernel of its own"},
    {KEY(compile.absorb, BOOL, COMPILED), .fallback = "true", FLAG("--no-absorb", GENERATE | OPT),
     .help = "MLA's weight absorption in generation, which projects the queries instead of the whole KV cache"},
    {KEY(compile.tensor_cores, BOOL, COMPILED | SINCE_2), .fallback = "true", FLAG("--no-tensor-cores", BUILD | OPT),
     .help = "The use of a GPU's tensor cores. Without them, slow portable kernels run"},
    {KEY(compile.wgmma, BOOL, COMPILED), .fallback = "true", FLAG("--no-wgmma", BUILD | OPT),
     .help = "The use of Hopper's TMA and wgmma instructions on sm_90a. Without them, kernels use mma.sync"},
    {KEY(compile.deterministic, BOOL, COMPILED), .fallback = "false", FLAG("--deterministic", BUILD | OPT),
     .help = "Use only kernels that sum in a fixed order, so that a run repeats bit for bit"},
    {KEY(compile.line_info, BOOL, COMPILED | SINCE_2), .fallback = "false", FLAG("--line-info", BUILD | OPT),
     .help = "For Nsight: compile CUDA kernels with line information, and with their ids in their names"},
    {KEY(compile.memory_limit, BYTES, COMPILED | NULLABLE), .fallback = "null", RANGE(1, 0x1p50),
     FLAG("--memory-limit", BUILD), .help = "Refuse a program that needs more memory than this on any rank"},
    {KEY(compile.recompute, CHOICE, COMPILED), .fallback = "none", CHOICES("none", "paper", "full", "auto"),
     FLAG("--recompute", BUILD | OPT),
     .help = "Activation recomputation (checkpointing). paper recomputes only cheap ops, as DeepSeek-V3's report "
             "does; full recomputes whole layers; auto takes the fastest choice that fits in memory"},
    {KEY(compile.memory_price, REAL, COMPILED), AUTO(compile.searches_price), .fallback = "auto", RANGE(0, 1e6),
     FLAG("--memory-price", BUILD | OPT),
     .help = "The penalty for each saved byte under --recompute auto; a higher one recomputes more. A number skips "
             "the search for it. --recompute and --memory-limit reset it to auto"},
    {KEY(compile.schedule, CHOICE, COMPILED), .fallback = "1f1b", CHOICES("1f1b", "zb1p", "dualpipe", "dualpipev"),
     FLAG("--schedule", BUILD | OPT),
     .help = "Pipeline schedule. zb1p is the zero-bubble schedule ZB1P. The flag also takes a file with a schedule "
             "of your own"},
    {KEY(compile.order, TEXT, COMPILED | NULLABLE), .fallback = "null",
     .help = "A schedule of your own, as read from the file of --schedule, with ; after each rank's steps. --pp and "
             "--schedule reset it"},
    {KEY(compile.stage_layers, INTEGERS, COMPILED | NULLABLE), .fallback = "null", RANGE(0, DSC_LAYER_LIMIT),
     FLAG("--stage-layers", BUILD),
     .help = "Number of layers in each pipeline stage. By default the stages are balanced by cost. --pp and "
             "--schedule reset it"},
    {KEY(compile.overlap, BOOL, COMPILED), .fallback = "true", FLAG("--no-overlap", BUILD | OPT),
     .help = "The overlap of communication with computation, such as that of another micro-batch"},
    {KEY(compile.comm_sms, INTEGER, COMPILED), .fallback = "20", RANGE(0, 1024), FLAG("--comm-sms", BUILD | OPT),
     .help = "Maximum number of a GPU's multiprocessors (SMs) that NCCL may use. It is rounded down to a power of "
             "two"},
    {KEY(compile.ep_chunks, INTEGER, COMPILED | SINCE_2), .fallback = "1", RANGE(1, 8), FLAG("--ep-chunks", BUILD | OPT),
     .help = "Split the experts' all-to-all into this many chunks, so that the transfers between nodes and within a "
             "node overlap"},
    {KEY(compile.ep_slabs, BOOL, COMPILED | SINCE_2), .fallback = "false", FLAG("--ep-slabs", BUILD | OPT),
     .help = "Pad the experts' all-to-all to a fixed size for each peer, so that the host never waits for token "
             "counts"},
    {KEY(compile.ep_transport, CHOICE, COMPILED | SINCE_2), .fallback = "nccl", CHOICES("nccl", "peer"),
     FLAG("--ep-transport", BUILD | OPT),
     .help = "How tokens travel between the GPUs of a node: through NCCL, or by dsc's own peer-memory kernels, which "
             "have not run on a real GPU"},
    {KEY(compile.routed_headroom, REAL, COMPILED), .fallback = "1.5", RANGE(1, 4096), FLAG("--routed-headroom", BUILD | OPT),
     .help = "Each rank has buffers for this many times its even share of the routed tokens. A step that needs more "
             "is run again on a slower path; no token is dropped"},
    {KEY(compile.routed_peak, REAL, COMPILED | SINCE_2), .fallback = "1", RANGE(1, 4096), FLAG("--routed-peak", BUILD | OPT),
     .help = "If this is above routed_headroom, any one layer may receive this many times its even share, and all "
             "layers save their routed activations in one pool (paged stashing)"},
};
/* clang-format on */
const size_t dsc_key_count = DSC_COUNT(dsc_keys);

const char *dsc_key_name(const dsc_key *key) {
    const char *dot = strrchr(key->path, '.');
    return dot ? dot + 1 : key->path;
}

static bool is_child(const dsc_key *parent, const dsc_key *key) {
    const size_t prefix = (size_t)(dsc_key_name(key) - key->path);
    if (!parent) return prefix == 0;
    const size_t length = strlen(parent->path);
    return prefix == length + 1 && key->path[length] == '.' && !strncmp(key->path, parent->path, length);
}

const dsc_key *dsc_key_next_child(const dsc_key *parent, const dsc_key *previous) {
    for (const dsc_key *key = previous ? previous + 1 : dsc_keys; key < dsc_keys + dsc_key_count; key++)
        if (is_child(parent, key)) return key;
    return NULL;
}

const dsc_key *dsc_key_child(const dsc_key *parent, const char *name, size_t length) {
    const dsc_key *key = NULL;
    while ((key = dsc_key_next_child(parent, key)))
        if (strlen(dsc_key_name(key)) == length && !strncmp(dsc_key_name(key), name, length)) break;
    return key;
}

const dsc_key *dsc_key_find(const char *path) {
    for (const dsc_key *key = NULL;; path++) {
        const size_t length = strcspn(path, ".");
        key = dsc_key_child(key, path, length);
        path += length;
        if (!key || !*path || key->piecewise_offset || (!dsc_key_is_leaf(key) && key->kind != DSC_KEY_SECTION))
            return key;
    }
}

static void describe_choices(const dsc_key *key, dsc_text *out) {
    for (const char *const *choice = key->choices; *choice; choice++)
        dsc_text_printf(out, "%s%s", choice == key->choices ? "" : choice[1] ? ", " : " or ", *choice);
}

static void describe_real(const dsc_key *key, dsc_text *out) {
    if (key->min == -FLT_MAX && key->max == FLT_MAX) {
        dsc_text_add(out, "a number");
        return;
    }
    const bool above = key->traits & DSC_KEY_ABOVE_MIN, below = key->traits & DSC_KEY_BELOW_MAX;
    dsc_text_printf(out, "a number %s %g %s %g", above ? "above" : "from", key->min,
                    below   ? "to below"
                    : above ? "up to"
                            : "to",
                    key->max);
}

void dsc_key_describe(const dsc_key *key, dsc_text *out) {
    if (key->auto_offset) dsc_text_add(out, key->choices ? "auto, " : "auto or ");
    if (key->choices) {
        describe_choices(key, out);
        return;
    }
    switch (key->kind) {
    case DSC_KEY_SECTION: dsc_text_add(out, "a mapping"); break;
    case DSC_KEY_GROUPS: dsc_text_add(out, "a list of mappings"); break;
    case DSC_KEY_LAYERS: dsc_text_add(out, "a list of one or more mappings"); break;
    case DSC_KEY_BLOCK: dsc_text_add(out, "a block"); break;
    case DSC_KEY_LIBRARY: dsc_text_add(out, "see [blocks.md](blocks.md)"); break;
    case DSC_KEY_INTEGER:
        if (key->min == -0x1p53 && key->max == 0x1p53) {
            dsc_text_add(out, "an integer");
            break;
        }
        if (key->min < key->max) dsc_text_printf(out, "an integer from %.0f to ", key->min);
        dsc_text_printf(out, "%.0f", key->max);
        break;
    case DSC_KEY_INTEGERS: dsc_text_printf(out, "a list of integers from %.0f to %.0f", key->min, key->max); break;
    case DSC_KEY_REALS: dsc_text_printf(out, "a list of numbers from %g to %g", key->min, key->max); break;
    case DSC_KEY_GLOBS: dsc_text_add(out, "a glob, or a list of them"); break;
    case DSC_KEY_TEXTS: dsc_text_add(out, "a path, or a list of them"); break;
    case DSC_KEY_REAL: describe_real(key, out); break;
    case DSC_KEY_BOOL: dsc_text_add(out, "true or false"); break;
    case DSC_KEY_BYTES: dsc_text_add(out, "a size such as 80GB or 74.5GiB"); break;
    case DSC_KEY_TOKENS: dsc_text_add(out, "a count such as 4096, 469B or 14.8T"); break;
    default: dsc_text_add(out, "text"); break;
    }
    if (key->piecewise_offset) dsc_text_add(out, ", or a list of points");
}

const dsc_piecewise *dsc_key_points(const dsc_key *key, const char *base) {
    const dsc_piecewise *points = key->piecewise_offset ? (const dsc_piecewise *)(base + key->piecewise_offset) : NULL;
    return points && points->count ? points : NULL;
}
