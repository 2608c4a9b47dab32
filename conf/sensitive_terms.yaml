# Terms that are never shown as a user's interest: not in `words`, not quoted in `reason`, and not
# named as a genre. A line also does not name a watch whose title or genre has one.
# Add your own with the setting score.reasons.sensitive_terms.
#
# Case is ignored, a plural in -s or -es matches too, and * stands for any letters.

terms:
  religion:
    en: >-
      religio* christian* christ catholic* protestant* evangeli* mormon* baptis* amish quaker
      jehovah* jesus jew jewish jewry judai* hasid* chasid* rabbi synagogue torah talmud* kosher
      mitzvah hanukkah passover yiddish zionis* islam* muslim moslem mosque imam quran koran allah
      muhammad ramadan hijab burqa jihad* sharia sunni shia shiite hindu* buddh* sikh* scientolog*
      atheis* agnostic* pagan* wicca* satanis* bible biblical gospel spirituality theolog*
    es: cristian* católic* judío judía judaísmo musulm* mezquita sinagoga rabino ateo atea budis*
    fr: religieu* chrétien* juif juive judaïsme mosquée rabbin athée bouddh* hindou*
    de: religiös* christlich* christentum katholi* evangelisch* juden* jüdi* moschee* rabbiner*
    it: cattolic* ebre* ebraic* moschea rabbino buddis* indù
    pt: religiã* cristã* judeu judia judaic* muçulman* islã* mesquita ateu
    ru: религи* христиан* православ* католи* евре* иуде* мусульман* ислам* мечет* синагог* будди* атеи*
    zh: "*宗教* *基督* *天主教* *犹太* *猶太* *穆斯林* *伊斯兰* *伊斯蘭* *佛教* *清真* *印度教*"
    ja: "*キリスト* *カトリック* *ユダヤ* *イスラム* *ムスリム* *仏教* *ヒンドゥー*"
    ko: 종교* 기독교* 천주교* 유대인* 유대교* 이슬람* 무슬림* 불교*
    hi: धर्म धार्मिक हिंदू हिन्दू मुस्लिम मुसलमान* इस्लाम* ईसाई सिख यहूदी बौद्ध
    ar: "*مسلم* *إسلام* *اسلام* *مسيحي* *يهود* *قبطي* *شيع* *ملحد*"
  ethnicity:
    en: >-
      ethnic* racial* racis* interracial biracial multiracial negro* nigg* blaxploitation hispanic
      latino latina latinx chicano aborigin* indigenous gypsy gypsies romani eskimo inuit caucasian
      antisemit* semit* apartheid segregat* supremacis* klan holocaust genocide lynching caste dalit
    es: étnic* etnia gitan* indígena holocausto genocidio
    fr: ethni* tsigane antisémit* shoah génocide
    de: rassis* zigeuner* völkermord*
    it: razzis* razzial* zingar* olocausto
    pt: cigan* antissemit*
    ru: расис* расов* этнич* цыган* негр негры холокост* геноцид*
    zh: "*种族* *種族* *黑人* *白人* *少数民族*"
    ja: "*人種* *黒人* *在日*"
    ko: 인종* 흑인* 백인*
    hi: जाति दलित नस्ल*
    ar: "*عنصري* *عرقي*"
  sexuality:
    en: >-
      gay lesbian* homosexual* homoerot* homophob* bisexual* heterosexual* asexual* pansexual*
      queer* lgbt* transgender* transsexual* transvest* nonbinary intersex closeted sex sexual*
      sexploitation erotic* porn* softcore fetish* bdsm sadomasochis* orgy orgies nudity nudist
      prostitut* brothel nymphomani* virginity yaoi hentai
    es: lesbiana lésbic* transexual* transgénero travesti sexo erótic*
    fr: homosexuel* lesbienne bisexuel* transgenre transsexuel* sexe sexuel* érotique prostituée
    de: schwul* lesbe* lesbisch* erotik* erotisch*
    it: omosessual* lesbic* bisessual* transessual* sesso sessual*
    pt: homossexual* homossexuais bissexual* transgênero
    ru: гей геи геев гея гомосексуал* лесби* бисексуал* трансгендер* секс* эроти* порно* проститу*
    zh: "*同性* *双性* *雙性* *跨性* *变性* *變性* *色情* *情色* *性爱* *性愛* *妓女*"
    ja: "ゲイ *レズ* *バイセクシ* *トランスジェンダー* *セックス* *ポルノ* *売春*"
    ko: 동성애* 게이 레즈비언* 양성애* 트랜스젠더* 성소수자* 섹스* 매춘*
    hi: समलैंगिक* किन्नर यौन वेश्या*
    ar: "*مثلي* *جنسي* *دعارة*"
  health:
    en: >-
      cancer* tumor tumour leukemia leukaemia chemo* hiv aids alzheimer* dementia parkinson* autis*
      asperger* schizo* bipolar anorexi* bulimi* diabet* epilep* dyslexi* ptsd depressive psychosis
      psychiatr* disabilit* disabled handicap* paraplegi* quadriplegi* palsy wheelchair amputee
      deafness blindness retard* illness terminally infertil* miscarriage abortion pregnan* obes*
      addict* alcoholi* junkie heroin cocaine meth methamphetamine opioid rehab leprosy syphilis
    es: cáncer sida enfermedad discapaci* depresión esquizofr* aborto embaraz* adicci* adict* alcohólic*
    fr: maladie dépression avortement grossesse toxicoman* alcool*
    de: krebs* krankheit* behinder* demenz depressiv* abtreibung* schwanger* alkoholi* drogensucht
    it: cancro malattia disabil* depressione gravidanza tossicodipend*
    pt: câncer doença deficiên* depressão gravidez grávida alcoólatra
    ru: рак рака раком онколог* спид* вич болезн* инвалид* депресси* шизофрен* аутизм* аборт* беремен* наркоман* алкогол*
    zh: "*癌* *艾滋* *愛滋* *抑郁* *憂鬱* *自闭* *自閉* *精神病* *残疾* *殘疾* *堕胎* *墮胎* *怀孕* *懷孕* *吸毒* *疾病*"
    ja: "がん *エイズ* *うつ病* *鬱* *認知症* *障害* *中絶* *妊娠* *依存症* *病気*"
    ko: 암 에이즈* 우울증* 자폐* 치매* 장애* 낙태* 임신* 중독* 질병*
    hi: कैंसर एड्स अवसाद विकलांग* गर्भ* बीमारी
    ar: "*سرطان* *إيدز* *اكتئاب* *إعاقة* *إجهاض* *إدمان*"
  self_harm:
    en: suicid* overdos* euthanasia selfharm seppuku
    es: autolesi* sobredosis eutanasia
    fr: automutil* euthanasie
    de: selbstmord* suizid* selbstverletz* überdosis sterbehilfe
    it: autolesion*
    pt: suicíd* eutanásia
    ru: самоубий* суицид* передозиров* эвтанази*
    zh: "*自杀* *自殺* *自残* *自殘* *轻生*"
    ja: "*自傷* *心中*"
    ko: 자살* 자해*
    hi: आत्महत्या* ख़ुदकुशी खुदकुशी
    ar: "*انتحار*"
  sexual_violence:
    en: rape raped raping rapist molest* incest* pedophil* paedophil* sodom* abuse abused abuser abusive
    es: violación violad* abuso* pedófil* pederast*
    fr: viol violée violeur pédophil*
    de: vergewaltig* missbrauch* inzest* pädophil*
    it: stupr* pedofil*
    pt: estupr*
    ru: изнасил* насильник* педофил* инцест*
    zh: "*强奸* *強姦* *性侵* *乱伦* *亂倫* *猥亵* *虐待*"
    ja: "*レイプ* *性暴力* *痴漢*"
    ko: 강간* 성폭* 성추행* 학대*
    hi: बलात्कार*
    ar: "*اغتصاب* *تحرش*"

# As a word or a genre these can be sensitive. In a title, as in Men in Black, they seldom are,
# so they do not stop a line from naming a watch.
ambiguous_terms:
  en: >-
    faith god church* chapel cathedral priest* pastor preacher reverend nun monk convent monastery
    pope papal vatican bishop clergy* missionary prayer pray* spiritual holy saint sin messiah
    prophet orthodox crucifix* satan* sect voodoo black white race colored coloured african afro
    asian arab* indian native tribe tribal mexican chinese japanese korean irish italian hebrew
    israeli palestinian kurd* armenian minority minorities immigra* refugee slave* ghetto nazi*
    gender trans drag sexy virgin nude naked stripper hooker seduc* lust adult mature disease ill
    sick sickness disorder syndrome diagnos* mental* insane insanity depress* anxiety trauma*
    therap* asylum blind deaf mute paraly* cripple* coma terminal dwarf midget fat overweight drug
    drunk* alcohol sober harm assault* harass* trafficking
  es: iglesia dios sacerdote monja negra raza árabe droga enferm*
  fr: église dieu prêtre noire arabe drogue malade
  de: jude kirche gott priester rasse schwarze* droge* krank* sucht
  it: chiesa dio prete razza malat*
  pt: igreja deus raça doente
  ru: церк* бог бога священник* наркотик*
