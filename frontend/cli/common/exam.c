#include "frontend/cli/common/exam.h"

#include "ir/support/numbers.h"
#include "runtime/checkpoint/weights.h"
#include "runtime/jobs/placement.h"

enum { LARGEST_AUTO_BATCH = 64 };

dsc_status dsc_cli_open_exam(dsc_cli *cli, const char *weights, const dsc_reward_options *rewards, dsc_exam *exam) {
    const dsc_generate_spec *generate = &cli->spec.generate;
    DSC_TRY(dsc_grader_create(cli->arena, rewards, &exam->grader, cli->err));
    DSC_TRY(dsc_cli_prompt_options(cli, weights, &exam->data));
    exam->data.needs_answers = rewards->exact;
    DSC_TRY(dsc_read_problems(cli->arena, &exam->data, &exam->problems, cli->err));
    exam->examiner = (dsc_examiner){.grader = exam->grader,
                                    .sampling = {generate->temperature, generate->top_k, generate->top_p},
                                    .max_tokens = generate->max_tokens,
                                    .group_size = 1};
    DSC_TRY(dsc_cli_list_stops(cli, exam->problems.eos, &exam->examiner.stops));
    return dsc_check_gradable(exam->grader, &exam->problems, cli->err);
}

dsc_status dsc_cli_build_sampler(dsc_cli *cli, const char *weights, int64_t answers, dsc_exam *exam) {
    dsc_generate_spec *generate = &cli->spec.generate;
    if (generate->auto_batch)
        generate->batch = dsc_min(dsc_ceil_div(answers, cli->spec.parallel.dp), LARGEST_AUTO_BATCH);
    if (!cli->compiled) generate->expert_slots = 0;
    DSC_TRY(cli->program->get_image(cli, DSC_JOB_GENERATE, generate->expert_slots ? NULL : weights, &exam->runnable));
    return dsc_place_experts(cli->arena, &(dsc_placement_file){0}, &exam->runnable.image.program, cli->err);
}

dsc_status dsc_cli_start_sampler(const dsc_cli *cli, const char *weights, dsc_exam *exam) {
    DSC_TRY(dsc_cli_start(cli, &exam->runnable, &exam->examiner.sampler));
    dsc_executor *sampler = exam->examiner.sampler;
    return weights ? dsc_load_weights(sampler, weights, cli->err)
                   : dsc_draw_weights(sampler, (uint64_t)cli->spec.train.seed, cli->err);
}

void dsc_close_exam(dsc_exam *exam) {
    dsc_executor_destroy(exam->examiner.sampler);
    dsc_grader_destroy(exam->grader);
}
