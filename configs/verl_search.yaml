# For actor_rollout_ref.rollout.multi_turn.tool_config_path. The server's address is BACKTRAIL_TOOLS_URL, or `url`.
tools:
  - class_name: backtrail.integrations.verl_search.SearchTool
    config:
      type: native
      topk: 5
