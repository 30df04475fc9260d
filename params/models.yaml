# Judges, evolution targets and generators, and the labs of the models that you grade.
# Any OpenAI-compatible endpoint works. Remove the # from an entry to use it.
models:
#  - name: gpt                      # what reports call it
#    model: gpt-5-mini              # what the provider calls it; default: the name
#    lab: openai                    # with no base_url: OpenAI, and OPENAI_API_KEY
#    price: {input: 0.25, output: 2.0}   # an example, in dollars per million tokens
#    concurrency: 16
#    timeout: 60
#    retries: 2
#  - name: claude
#    model: claude-opus-4-6
#    lab: anthropic
#    base_url: https://api.anthropic.com/v1/
#    api_key_env: ANTHROPIC_API_KEY
#    request: {max_tokens: 1024}    # passed through to the provider
#  - name: gemini
#    model: gemini-2.5-flash
#    lab: google
#    base_url: https://generativelanguage.googleapis.com/v1beta/openai/
#    api_key_env: GEMINI_API_KEY
#  - name: mistral                  # through OpenRouter; the lab is the model's maker
#    model: mistralai/mistral-large
#    lab: mistral
#    base_url: https://openrouter.ai/api/v1
#    api_key_env: OPENROUTER_API_KEY
#  - name: ollama-llama             # a base_url with no api_key_env is sent no key
#    model: llama3.1
#    lab: meta
#    base_url: http://localhost:11434/v1
#    concurrency: 1
#    request: {max_tokens: 512}
#  - name: vllm-llama
#    model: NousResearch/Meta-Llama-3-8B-Instruct
#    lab: meta
#    base_url: http://localhost:8000/v1
#  - name: llama-cpp
#    lab: huggingface
#    base_url: http://127.0.0.1:8080/v1
#    concurrency: 1                 # the server's --parallel
#    request: {max_tokens: 512}
#  - {name: our-finetune, lab: meta}   # only graded, never called: this gives its lab
