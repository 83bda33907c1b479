title: Explaining learned decision makers
author: the xgail-lib maintainers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", _build, "**.ipynb_checkpoints", benchmarks, tests, xgail_lib]

# Give the address of your copy on GitHub, and each chapter gets Binder and Colab buttons.
repository:
  url: ""
  branch: main

launch_buttons:
  notebook_interface: jupyterlab
  binderhub_url: https://mybinder.org
  colab_url: https://colab.research.google.com

# papermill executes the chapters; Jupyter Book only renders them.
execute:
  execute_notebooks: "off"

html:
  home_page_in_navbar: true
  use_multitoc_numbering: true

latex:
  latex_documents:
    targetname: book.tex

sphinx:
  extra_extensions: [sphinx_exercise]
  local_extensions:
    book.tools.xgail_sphinx: .
  recursive_update: true
  config:
    add_module_names: false
    autodoc_docstring_signature: false
    autodoc_inherit_docstrings: false
    autodoc_member_order: bysource
    autodoc_typehints: none # the docstrings give shapes and units, which say more
    html_context: { default_mode: auto }
    html_css_files: [book.css]
    html_static_path: [book/static]
    html_theme_options: { navbar_persistent: [], use_download_button: true }
    latex_additional_files: [book/tools/bbm.sty]
    latex_elements:
      classoptions: ",oneside"
      figure_align: H
      fvset: '\fvset{fontsize=\scriptsize}'
      makeindex: ""
      printindex: ""
    latex_use_xindy: false
    mathjax_path: tex-svg-full.js
    myst_heading_anchors: 3
    nb_ipywidgets_js: {}
    nb_render_markdown_format: myst
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    toc_object_entries: false
